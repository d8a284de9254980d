"""LC-SD's textures: for each of the scenes' organs, a few quilts of real patches."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from surgsynth.baselines.quilting import quilt
from surgsynth.baselines.texture_folder import texture_files
from surgsynth.data.classes import Members, class_lookup
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import Shape, opened, pngs_in, read_rgb, write_png
from surgsynth.data.labels import plain_name
from surgsynth.data.lens import well_inside_lens
from surgsynth.data.store import FrameStore
from surgsynth.errors import UserError
from surgsynth.files import read_json
from surgsynth.progress import log, progress
from surgsynth.seeding import rng_for

PATCHES_ACROSS, PER_IMAGE, IMAGES, MOST_PATCHES = 6, 60, 20, 200
NEAREST_SHARE = 0.15
Region = tuple[np.ndarray, np.ndarray]


def make_textures(
    scenes: Path,
    real_classes: Members,
    scene_classes: Members,
    videos: int | None,
    variants: int,
    keep_rendered: list[str],
    folder: Path | None,
    shape: Shape,
    seed: int,
    out: Path,
    labelled: Path | None = None,
) -> None:
    """Writes `<class index>/<variant>.png`. Only the first `videos` labelled videos are read."""
    known, side = read_json(scenes / "classes.json"), min(shape) // PATCHES_ACROSS
    scored, colors = class_lookup(scene_classes, known), _organ_colors(scenes)
    kept = set(map(plain_name, keep_rendered))
    organs = {n: i for n, i in known.items() if n not in kept and i in colors}
    for name, index in progress(organs.items(), "textures"):
        quilts = []
        for variant in range(variants):
            rng = rng_for(seed, "texture", name, variant)
            if labelled:
                regions = _labelled(labelled, real_classes, scored[index], videos, variant)
            else:
                regions = _in_folder(Path(str(folder)), name, variant)
            patches = _patches(regions, side, rng)
            if labelled and not scored[index] and len(patches):
                # No real mask names this organ, so its colour has to tell it from the others.
                order = np.square(patches.mean((1, 2)) - colors[index]).sum(1).argsort()
                patches = patches[order[: 1 + int(NEAREST_SHARE * len(order))]]
            if len(patches):
                quilts.append(quilt(rng.permutation(patches)[:MOST_PATCHES], shape, rng))
        for number, texture in enumerate(quilts):
            write_png(out / str(index) / f"{number}.png", texture)
        if not quilts:
            log.warning("No patch of %s is %d pixels wide, so it keeps its rendering.", name, side)
    if not out.exists():
        raise UserError(f"LC-SD found no texture for any of {', '.join(organs)}.")


def _organ_colors(scenes: Path) -> dict[int, np.ndarray]:
    seen: dict[int, list[np.ndarray]] = {}
    for file in pngs_in(scenes / "images")[:100]:
        with opened(scenes / "masks" / file.name) as stored:
            image, mask = read_rgb(file), np.asarray(stored)
        for index in np.unique(mask).tolist():
            seen.setdefault(index, []).append(image[mask == index].mean(0))
    return {index: np.mean(colors, 0) for index, colors in seen.items()}


def _labelled(
    labelled: Path, classes: Members, wanted: int, videos: int | None, variant: int
) -> Iterator[Region]:
    """A variant is one patient's."""
    store = FrameStore(labelled / "train")
    lookup = class_lookup(classes, read_json(labelled / "classes.json"))
    numbers = np.flatnonzero(store.cases == variant % (videos or store.cases.max() + 1))
    for number in numbers[list(evenly_spaced(len(numbers), IMAGES))]:
        with opened(store.mask_file(number)) as mask:
            image = store.image(number)
            yield image, (lookup[np.asarray(mask)] == wanted) & well_inside_lens(image)


def _in_folder(folder: Path, organ: str, variant: int) -> Iterator[Region]:
    if files := sorted(texture_files(folder).get(organ, [])):
        image = read_rgb(files[variant % len(files)])
        yield image, np.ones(image.shape[:2], bool)


def _patches(regions: Iterable[Region], side: int, rng: np.random.Generator) -> np.ndarray:
    patches, kernel = [], np.ones((side, side), np.uint8)
    for image, region in regions:
        fits = cv2.erode(region.astype(np.uint8), kernel, anchor=(0, 0), borderValue=(0,))
        corners = rng.permutation(np.argwhere(fits))[:PER_IMAGE]
        patches += [image[y : y + side, x : x + side] for y, x in corners]
    return np.array(patches)
