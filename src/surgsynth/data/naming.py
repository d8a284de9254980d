"""Guessing from a file's path which video and which patient it shows.

Where names leave doubt, the guess is the coarser one: merging two patients costs a little
data, and splitting one spoils every score.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

# Before a number, these name a patient wherever in the path they stand.
PATIENT_WORDS = (
    "patient|patiente|patientin|paciente|paziente|pat|case|caso|fall|subject|subj|sub|mrn|pid|"
    "op|operation|surgery|procedure|proc"
)
# Before a number, these name a patient unless a folder above them does.
NUMBERING_WORDS = (
    f"{PATIENT_WORDS}|p|pt|id|no|nr|video|vid|v|seq|sequence|study|exam|session|phantom|"
    "lap|chole|cholec|lapchole|cholecystectomy"
)
# What recorders, cameras and editors call the pieces of one recording.
PIECE_WORDS = (
    "part|teil|partie|parte|clip|seg|segment|chunk|piece|chapter|split|take|scene|shot|file|track|"
    "title|disc|ch|chan|channel|cam|camera|view|left|right|phase|step|rec|recording|capture|"
    "frame|img|image|still|snapshot|mov|movie|mvi|dsc|dscn|gopr|gp|gh|gx|vts"
)
COPY_WORDS = "copy(?: of)?|copie|kopie|backup|bak|old|new|final|edited|converted|compressed|trimmed"
# Folders that hold one kind of file.
KIND_FOLDERS = "images?|imgs?|jpegimages|frames?|videos?|default|rgb"
# Folders that hold many patients.
SHELF_FOLDERS = (
    f"{KIND_FOLDERS}|{COPY_WORDS}|backups|archive|data|dataset|raw|originals?|exports?|clips|"
    r"recordings|movies|stills|patients|cases|operations|surgeries|dcim|mp4|(?:un)?labell?ed|"
    r"(?:batch|disk|drive|site|cent(?:er|re)|hospital|clinic|room|or|theatre)[ _-]?(?:\d+|[a-z])?|"
    r"20[1-3]\d(?:[ _-]?(?:0[1-9]|1[0-2]|q[1-4]))?"
)
SPLIT_FOLDERS = {
    "train": "train|training|imagestr",
    "val": "val|valid|validation|validate|dev|eval|evaluation",
    "test": "test|testing|imagests|hold[ _-]?out|held[ _-]?out",
}
_SET = r"(?:set|data|split|images|frames|videos|20\d\d)"
_DATE = r"\d{4}[_.-]\d\d[_.-]\d\d(?!\d)|\d\d[.-]\d\d[.-]\d{4}(?!\d)"
_TOKEN = re.compile(rf"{_DATE}|\d+|[^\W\d_]+")
_ROBOFLOW = re.compile(r"(?:_[a-z]{3,4})?\.rf\.\w+$|_(?:mp4|avi|mov|mkv|mpg)(?=-\d)", re.I)
_CLOCK = r"\d{1,2}[_.:h-]\d\d[_.:m-]\d\d(?:s|[_.,-]\d{1,3})?"
_FRAME_NUMBER = re.compile(
    rf"(.+?)(?:[ _.-]+(?:(?:frame|img|image|f|t)[ _-]?)?(?:{_CLOCK}|\d+(?:\.\d+)?(?:m?s)?)"
    r"|(?<=\d)(?:frame|f)[_-]?\d+)(?: \(\d+\))?",
    re.I,
)
_EXPLICIT = re.compile(
    rf"(?<![^\W_])(?:(?:{PATIENT_WORDS})[ _#.-]*(?:(?:id|no|nr)[ _#.-]*)?"
    rf"(?:{_DATE}|[a-z]{{0,2}}\d+)"
    # A short `p2` or `pt2` may be a part, and P1000123 is a camera's counter.
    r"|pt?[_-]?\d{3,6}(?!\d))",
    re.I,
)
_NOISE = re.compile(
    rf"(?<![^\W\d_])(?:{PIECE_WORDS}|{COPY_WORDS})(?![^\W\d_])(?:[ _.-]*\d+)*|\(\d+\)", re.I
)


@dataclass(frozen=True)
class _Head:
    """The start of a name: its words, and the number that ends them."""

    text: str
    words: tuple[str, ...]
    # Where in the text each word ends.
    ends: tuple[int, ...]
    number: str
    is_counter: bool


def _is(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, name, re.I) is not None


@cache
def split_of_folder(name: str) -> str | None:
    for split, words in SPLIT_FOLDERS.items():
        if _is(rf"(?:{_SET}[ _-])?(?:{words})(?:[ _-]?{_SET})?", name):
            return split
    return None


@cache
def _is_structural(folder: str) -> bool:
    return _is(KIND_FOLDERS, folder) or split_of_folder(folder) is not None


def video_of(stem: str, is_video: bool) -> str:
    """A video is a file or a folder or, among loose frames, what precedes the frame number."""
    *folders, file = stem.split("/")
    parts = [folder for folder in folders if not _is_structural(folder)]
    if is_video:
        return "/".join([*parts, file])
    file = _ROBOFLOW.sub("", file)
    named = _EXPLICIT.search(file)
    if named and any(map(_EXPLICIT.search, parts)):
        named = None
    if named or not folders or _is_structural(folders[-1]) or _is(SHELF_FOLDERS, folders[-1]):
        prefix = _FRAME_NUMBER.fullmatch(file)
        if named and not (prefix and prefix.end(1) >= named.end()):
            parts.append(file[: named.end()])
        elif prefix and not _is("frame|img|image", prefix[1]):
            parts.append(prefix[1])
    return "/".join(parts) or "."


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def patient_key(name: str) -> str:
    """The same for `P005`, `patient_5` and `5`, and for `Jane Doe` and `doe_jane`."""
    tokens = [re.sub(r"\W|_", "", token) for token in _TOKEN.findall(_plain(name))]
    words = [token for token in tokens if not token.isdecimal()]
    numbers = [str(int(token)) for token in tokens if token.isdecimal()]
    if numbers:
        words = [word for word in words if not _is(NUMBERING_WORDS, word)]
    return " ".join(sorted(words) + numbers) or name


def _head(name: str, is_folder: bool) -> _Head | None:
    text = _NOISE.sub("", name).strip(" _.-()")
    words: list[str] = []
    ends: list[int] = []
    for token in _TOKEN.finditer(text):
        if token[0][0].isdecimal():
            apart = not text[: token.start()][-1:].isalpha()
            counts = apart and not is_folder and token[0].isdecimal() and int(token[0]) < 1000
            return _Head(text[: token.end()], tuple(words), tuple(ends), token[0], counts)
        words.append(_plain(token[0]))
        ends.append(token.end())
    return _Head(text, tuple(words), tuple(ends), "", False) if words else None


def _outermost_head(parts: Sequence[str], ends_in_file: bool) -> _Head | None:
    shelves: list[str] = []
    for depth, part in enumerate(parts):
        is_folder = not ends_in_file or depth < len(parts) - 1
        is_month = bool(shelves) and _is(r"20\d\d/[01]?\d", f"{shelves[-1]}/{part}")
        if is_folder and (_is(SHELF_FOLDERS, part) or (is_month and depth < len(parts) - 1)):
            shelves.append(part)
            continue
        head = _head(part, is_folder)
        # 2024/001.mp4 and 2024/002.mp4 may well be the files of patient 2024.
        if head and (head.words or is_folder or not shelves or not shelves[-1].isdecimal()):
            return head
    numbered = [shelf for shelf in shelves if re.search(r"\d", shelf)]
    return _Head(numbered[-1], (), (), numbered[-1], False) if numbered else None


def _shared_folders(videos: Iterable[tuple[list[str], bool]]) -> int:
    """How many outer folders hold everything, and further folders too."""
    outer = [parts[: -2 if ends_in_file else -1] for parts, ends_in_file in videos]
    alike = [len(set(names)) == 1 for names in zip(*outer, strict=False)]
    return [*alike, False].index(False)


def guess_patients(videos: dict[str, bool]) -> dict[str, str]:
    """The patient of each video, or "" if its name says nothing.

    `videos` says of each whether its name ends in a file's name, rather than a folder's.
    """
    patients = dict.fromkeys(videos, "")
    unnamed = {}
    for video, ends_in_file in videos.items():
        if named := _EXPLICIT.search(video) or _EXPLICIT.search(_plain(video)):
            patients[video] = named[0]
        else:
            unnamed[video] = video.split("/"), ends_in_file
    shared = _shared_folders(unnamed.values()) if len(unnamed) == len(videos) else 0
    heads = {
        video: head
        for video, (parts, ends_in_file) in unnamed.items()
        if (head := _outermost_head(parts[shared:], ends_in_file))
        or (head := _outermost_head(parts, ends_in_file))
    }
    patients |= _names_of(heads)
    first_spelling: dict[str, str] = {}
    return {
        video: first_spelling.setdefault(patient_key(name), name)
        for video, name in patients.items()
    }


def _names_of(heads: dict[str, _Head]) -> dict[str, str]:
    """`Smith_1` and `Smith_2` are one patient, but `video_1` and `video_2` are two."""
    names, worded = {}, {}
    for video, head in heads.items():
        is_code = head.number and (not head.words or len(head.words[0]) == 1)
        if is_code or (head.number and all(_is(NUMBERING_WORDS, word) for word in head.words)):
            names[video] = head.text
        else:
            worded[video] = head
    stems = {head.words for head in worded.values()}
    is_one_series = len(stems) == 1 and not names
    # Words that every name begins with tell no patients apart.
    alike = [len(set(words)) == 1 for words in zip(*stems, strict=False)]
    shared = [*alike[:-1], False].index(False)
    groups: dict[tuple[str, ...], list[str]] = {}
    for video, head in worded.items():
        if is_one_series and head.number and not head.is_counter:
            names[video] = head.text
            continue
        # A single letter at the end is a piece: Smith_a, Smith_b.
        start = shared - (shared > 0 and len(head.words[shared]) == 1)
        while start < len(head.words) - 1 and _is(NUMBERING_WORDS, head.words[start]):
            start += 1
        groups.setdefault(head.words[: start + 1], []).append(video)
    for words, members in groups.items():
        head = worded[members[0]]
        is_whole = len({worded[video].words for video in members}) == 1
        names |= dict.fromkeys(members, head.text[: head.ends[-1 if is_whole else len(words) - 1]])
    return names


def explicit_patient(name: str) -> str:
    """The patient that a name such as `P005` or `case 12, second look` begins with, or ""."""
    named = _EXPLICIT.match(name)
    return named[0] if named else ""


def mentioned_keys(video: str) -> set[str]:
    """The keys of all patients that any part of a video's path may name."""
    if named := _EXPLICIT.findall(video) or _EXPLICIT.findall(_plain(video)):
        return set(map(patient_key, named))
    keys = set()
    for depth, part in enumerate(video.split("/")):
        head = None if _is(SHELF_FOLDERS, part) else _head(part, is_folder=True)
        # Below a folder, 1.mp4 and video1.mp4 are that folder's first file.
        if head and not (depth and _is(r"(?:video|vid|v|pt?)?[ _-]?\d|0\d\d+|\d\d", head.text)):
            keys.add(patient_key(head.text))
            words = [word for word in head.words if not _is(NUMBERING_WORDS, word)]
            keys |= {word for word in words if len(word) > 2} | {" ".join(sorted(words))}
    return keys - {""}
