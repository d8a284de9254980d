"""Telling images from masks, depth maps and the like by their paths, as tools name them."""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache

# Where one word holds another, the first role that matches wins.
WORDS = {
    "unused": r"segmentation ?(?:object\w*|class(?:visualization|npy))|visuali[sz]ations?"
    r"|instance ?segmentation|normals?|albedo|pixel ?position|overlays?",
    "parts": r"instance ?parts",
    "instances": r"instances?",
    "occlusions": r"occlusions?",
    "flow": r"(?:forward|optical)? ?flows?",
    "masks": r"segmentation ?class(?:png|raw|aug)?|semantic ?(?:segmentation|masks?)?|semseg"
    r"|seg(?:mentation)? ?(?:masks?|maps?)|segmentations?|segs?|masks?|labels?|lbls?"
    r"|annotations?|ground ?truths?|gt|index(?:ob|ma)",
    "depths": r"depth ?maps?|depths?|mist",
    "edges": r"edges?",
    "images": r"(?:jpeg|png)?images?|imgs?|rgba?|frames?|renders?|inputs?|colou?r|combined"
    r"|obj (?:train|valid|test) data",
}
ANY_WORD = "|".join(f"(?P<{role}>{words.replace(' ', '[ _-]')})" for role, words in WORDS.items())
SPLIT = r"train(?:ing)?|val(?:id|idation)?|test"
# `Masks`, `train_masks`, or Unity's `RGB` followed by a UUID.
FOLDER = re.compile(
    rf"(?:(?P<before>{SPLIT})[ _-]?)?(?:{ANY_WORD})(?:[ _-]?(?P<after>{SPLIT})|[0-9a-f-]{{36}})?",
    re.IGNORECASE,
)
# `a_mask`, `mask_a`, `Segmentation0001`, or `a_mask0001`.
AFFIXES = [
    re.compile(rf"(?<![a-z])(?:{ANY_WORD})(?=[ _.-]?\d*$)", re.IGNORECASE),
    re.compile(rf"^(?:{ANY_WORD})(?![a-z])", re.IGNORECASE),
]
# Even with no image to go with it, this is no frame.
NEVER_FRAMES = re.compile(
    r"(?:^|/)(?:masks?|labels|depths?|edges|segmentation(?:class|object)\w*)/|_mask$", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Role:
    kind: str
    # The path without the role's folder. An image's companions may have the same.
    name: str
    # Without any word for a role, so that `Image0001` and `Segmentation0001` agree.
    key: str
    # Whether only the file's own name gives the kind.
    by_affix: bool


def role_of(stem: str) -> Role:
    folder, file = posixpath.split(stem)
    kind, named, bare = _folder_role(folder)
    affix = AFFIXES[0].search(file) or AFFIXES[1].search(file) if _has_word(file) else None
    rest = file[: affix.start()] + file[affix.end() :] if affix else file
    key = bare + re.sub(r"[ _.-]+", "_", rest).strip("_").lower()
    if affix and affix.lastgroup != "images" and kind == "images":
        return Role(str(affix.lastgroup), named + file, key, by_affix=True)
    return Role(kind, named + file, key, by_affix=False)


def _has_word(file: str) -> bool:
    return _any_affix(re.sub(r"\d+", "0", file))


@lru_cache(maxsize=4096)
def _any_affix(pattern: str) -> bool:
    """Names differ mostly in their numbers, so this is seldom worked out."""
    return any(affix.search(pattern) for affix in AFFIXES)


@lru_cache(maxsize=4096)
def _folder_role(folder: str) -> tuple[str, str, str]:
    """The deepest folder with a role decides. Also the path without it, and without any such."""
    parts = folder.split("/") if folder else []
    kind, named, bare = "images", list(parts), list(parts)
    for place, part in enumerate(parts):
        if match := FOLDER.fullmatch(part):
            kind = next(role for role in WORDS if match[role])
            bare[place] = match["before"] or match["after"] or ""
            named = [*parts[:place], bare[place], *parts[place + 1 :]]
    return kind, *("".join(f"{part}/" for part in path if part) for path in (named, bare))  # type: ignore[return-value]
