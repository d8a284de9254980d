"""The report: one page that needs no other file, and names no real frame."""

import base64
import io
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import yaml
from PIL import Image

from surgsynth.config.rows import Run
from surgsynth.files import read_json
from surgsynth.report.answer import answers, segmenter_score, setbacks, translation_answers
from surgsynth.report.names import CAPTIONS
from surgsynth.report.tables import build_tables, read_metrics

PACKAGES = ["surgsynth", "snakemake", "torch", "diffusers", "transformers", "POT"]
PACKAGES += ["segmentation-models-pytorch", "onnxruntime", "clean-fid", "lpips"]


def write_page(
    metrics: Path,
    figures: list[Path],
    records: list[Path],
    logs: str,
    settings: dict[str, Any],
    delivered: Run,
    headline_row: str,
    credits: list[str],
    out: Path,
) -> None:
    measured = read_metrics(metrics)
    jobs = pd.DataFrame(read_json(file) for file in sorted(Path(logs).rglob("[!.]*.json")))
    stages = jobs.sort_values("started").groupby("rule", sort=False)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("page.jinja").render(
        settings=settings,
        settings_text=yaml.safe_dump(
            settings, sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
        scores={name: segmenter_score(measured, name, delivered) for name in settings["domains"]},
        answers={name: answers(measured, name, headline_row) for name in settings["domains"]},
        translations={
            name: translation_answers(measured, name, headline_row) for name in settings["domains"]
        },
        setbacks={name: setbacks(measured, name) for name in settings["domains"]},
        tables=[table for table in build_tables(measured) if table.rows],
        figures=[(file.parent.name, CAPTIONS[file.stem], _embedded(file)) for file in figures],
        datasets=[(file.parents[1].name, read_json(file)) for file in records],
        stages=stages.agg(
            jobs=("seconds", "size"),
            seconds=("seconds", "sum"),
            memory=("peak_memory_mb", "max"),
            hardware=("hardware", lambda names: "; ".join(sorted(set(names)))),
        ).itertuples(),
        versions={name: version(name) for name in PACKAGES},
        credits=credits,
    )
    out.write_text(page, encoding="utf-8")


def _embedded(file: Path) -> str:
    buffer = io.BytesIO()
    Image.open(file).convert("RGB").save(buffer, "WEBP", quality=95)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
