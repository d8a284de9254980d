"""Reading text as editors save it, and writing that leaves either a whole result or none."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes
from filelock import FileLock, Timeout

from surgsynth.errors import BadFile

# What Notepad, PowerShell and Excel write.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
TROUBLES = {
    FileNotFoundError: "no such file",
    IsADirectoryError: "is a folder, where a file is needed",
    NotADirectoryError: "lies below a file, where a folder is needed",
    FileExistsError: "is a file, where a folder is needed",
    PermissionError: "you lack permission for it",
}


def trouble_with(error: OSError) -> str:
    """In plain words, without the number or the path."""
    return TROUBLES.get(type(error)) or (error.strerror or "cannot be read").lower()


def in_words(error: Exception) -> str:
    if not isinstance(error, OSError):
        return str(error)
    return f"{error.filename or 'A file'}: {trouble_with(error)}"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a hidden name to write a file or folder under, and rename it once it is whole."""
    path = path.resolve()
    partial = path.with_name(f".partial.{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(partial)
    try:
        yield partial
        partial.replace(path)
    finally:
        remove(partial)


def require_new_folder(path: Path) -> None:
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise BadFile(path, "already holds something; name a new or empty folder")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """`atomic`, for a folder that a user names. Of two commands that name it, one is refused."""
    lock_file = path.resolve().with_name(f".{path.resolve().name}.lock")
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(lock_file, timeout=0).acquire()
    except Timeout:
        raise BadFile(path, "another command is writing it; name another folder") from None
    except OSError as error:
        raise BadFile(path, f"cannot be made: {trouble_with(error)}") from None
    with lock:
        try:
            require_new_folder(path)
            with atomic(path) as partial:
                partial.mkdir()
                yield partial
        finally:
            lock_file.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadFile(path, trouble_with(error)) from None


def read_text(path: Path) -> str:
    text = from_bytes(read_bytes(path), cp_isolation=ENCODINGS, threshold=1).best()
    if text is None:
        raise BadFile(path, "is not a text file; save it as UTF-8")
    return str(text).removeprefix("\ufeff")


def read_json(path: Path) -> Any:
    return parse_json(read_bytes(path), path)


def parse_json(content: str | bytes, path: Path) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise BadFile(path, f"is cut short or not valid JSON, at {where}") from None
    except UnicodeDecodeError:
        raise BadFile(path, "is not JSON in UTF-8; save it as UTF-8") from None
