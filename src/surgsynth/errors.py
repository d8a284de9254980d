"""Faults that the user can mend. They are shown as a message, never as a traceback."""

from collections.abc import Sequence
from dataclasses import dataclass


class UserError(Exception):
    pass


class Interrupted(UserError):
    pass


@dataclass(frozen=True)
class Finding:
    file: str
    reason: str

    def __str__(self) -> str:
        return f"{self.file}: {self.reason}"


class BadFile(UserError):
    def __init__(self, file: object, reason: str) -> None:
        self.finding = Finding(str(file), reason)
        super().__init__(str(self.finding))


def refuse(heading: str, problems: Sequence[object]) -> None:
    """Raise one error that lists all the problems, if there are any."""
    if problems:
        raise UserError("\n  - ".join([f"{heading}:", *dict.fromkeys(map(str, problems))]))
