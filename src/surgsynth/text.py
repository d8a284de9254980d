"""Text for messages, and users' text made safe for Markdown and for spreadsheets."""

import re


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]&$~])", r"\\\1", " ".join(text.split()))


def inert(text: str) -> str:
    """A spreadsheet would run such a cell as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
