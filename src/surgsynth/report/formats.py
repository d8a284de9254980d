"""One table as CSV, Markdown and LaTeX."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from surgsynth.text import escape_markdown, inert

LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}


@dataclass(frozen=True)
class Column:
    name: str
    # 1 where higher is better, -1 where lower is.
    direction: int = 0
    digits: int = 3

    @property
    def heading(self) -> str:
        return self.name + {1: " ↑", 0: "", -1: " ↓"}[self.direction]


@dataclass
class Cell:
    mean: float = math.nan
    spread: float = math.nan
    interval: tuple[float, float] | None = None
    best: bool = False
    # Why there is no value.
    note: str = ""

    def text(self, digits: int) -> str:
        if math.isnan(self.mean):
            return self.note
        if self.interval:
            low, high = self.interval
            span = "" if math.isnan(low) else f" ({low:+.{digits}f}, {high:+.{digits}f})"
            return f"{self.mean:+.{digits}f}{span}"
        spread = "" if math.isnan(self.spread) else f" ± {self.spread:.{digits}f}"
        return f"{self.mean:.{digits}f}{spread}"


@dataclass
class Table:
    name: str
    caption: str
    labels: list[str]
    columns: list[Column]
    rows: list[tuple[list[str], list[Cell]]] = field(default_factory=list)

    def mark_best(self, rows: list[list[Cell]]) -> None:
        for place, column in enumerate(self.columns):
            cells = [row[place] for row in rows if not math.isnan(row[place].mean)]
            if column.direction and len({cell.mean for cell in cells}) > 1:
                top = max(cell.mean * column.direction for cell in cells)
                for cell in cells:
                    cell.best = cell.mean * column.direction == top

    @property
    def headings(self) -> list[str]:
        return self.labels + [column.heading for column in self.columns]

    @property
    def texts(self) -> list[list[tuple[str, bool]]]:
        """Each cell's text, and whether it is bold."""
        return [
            [(label, False) for label in labels]
            + [
                (cell.text(c.digits), cell.best)
                for cell, c in zip(cells, self.columns, strict=True)
            ]
            for labels, cells in self.rows
        ]

    def markdown(self) -> str:
        rule = ["---"] * len(self.labels) + ["---:"] * len(self.columns)
        body = [
            [f"**{t}**" if bold else escape_markdown(t) for t, bold in row] for row in self.texts
        ]
        lines = [[escape_markdown(heading) for heading in self.headings], rule, *body]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"{table}\n\n{escape_markdown(self.caption)}\n"

    def latex(self) -> str:
        body = [
            [rf"\textbf{{{_latex(t)}}}" if b else _latex(t) for t, b in row] for row in self.texts
        ]
        head, *rows = (
            " & ".join(row) + r" \\" for row in [list(map(_latex, self.headings)), *body]
        )
        begin = rf"\begin{{tabular}}{{{'l' * len(self.labels)}{'r' * len(self.columns)}}}"
        lines = [begin, r"\toprule", head, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([f"% Needs booktabs. {' '.join(self.caption.split())}", *lines, ""])

    def frame(self) -> pd.DataFrame:
        records = []
        for labels, cells in self.rows:
            record: dict[str, object] = dict(zip(self.labels, map(inert, labels), strict=True))
            for column, cell in zip(self.columns, cells, strict=True):
                record[column.name] = cell.note or cell.mean
                if not math.isnan(cell.spread):
                    record[f"{column.name} sd"] = cell.spread
                if cell.interval:
                    record[f"{column.name} low"], record[f"{column.name} high"] = cell.interval
            records.append(record)
        return pd.DataFrame(records, columns=None if records else self.labels)

    def write(self, folder: Path) -> None:
        self.frame().to_csv(folder / f"{self.name}.csv", index=False, float_format="%.6g")
        (folder / f"{self.name}.md").write_text(self.markdown(), encoding="utf-8")
        (folder / f"{self.name}.tex").write_text(self.latex(), encoding="utf-8")


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(LATEX))
