"""What the frozen networks make of each image, computed once and kept on disk."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from surgsynth.config.segment import Encoding
from surgsynth.data.arrays import RowFile
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import Shape, fit, pngs_in, read_rgb
from surgsynth.data.store import FrameStore
from surgsynth.device import choose_compute
from surgsynth.files import read_json, write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.segment.backbone import Backbone
from surgsynth.segment.snap import Snapper

KEYS, MOMENTS = "keys.json", "moments.npy"


def key_of(file: Path) -> str:
    """By content, so that a frame in both `frames` and `labelled` is encoded once."""
    return hashlib.sha1(file.read_bytes(), usedforsecurity=False).hexdigest()


def synthetic_folder(synthetic: Path) -> Path:
    """Given a folder of scenes, or a data set's manifest."""
    return synthetic if synthetic.is_dir() else synthetic.parent


class Bank:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._places = {
            key: (rows, number)
            for folder in folders
            for rows in [{part: RowFile(folder / f"{part}.bin") for part in ("tokens", "edges")}]
            for number, key in enumerate(read_json(folder / KEYS))
        }

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def read(self, key: str, part: str) -> Tensor:
        rows, number = self._places[key]
        return torch.from_numpy(rows[part][number]).view(torch.bfloat16)

    def known(self, files: Sequence[Path]) -> dict[int, str]:
        """The keys of those files that were encoded, by their place in the list."""
        return {n: key for n, key in enumerate(map(key_of, files)) if key in self}


def encode_set(
    images: Path,
    kind: str,
    encoding: Encoding,
    most: int,
    shape: Shape,
    out: Path,
    runtime: Runtime,
    known: Path | None = None,
) -> None:
    """`kind` is `synthetic`, `frames` or `labelled`. What `known` holds is left out."""
    compute, earlier = choose_compute(runtime), Bank([known] if known else [])
    by_key = {key_of(file): file for file in _chosen_files(images, kind, most)}
    keys = [key for key in by_key if key not in earlier]
    backbone = Backbone(encoding.backbone, compute)
    snapper = Snapper(encoding.snap, compute) if encoding.snap and kind != "synthetic" else None
    size = runtime.batch(16 if compute.device.type == "cuda" else 1)

    def read(start: int) -> np.ndarray:
        return np.stack([fit(read_rgb(by_key[key]), shape) for key in keys[start : start + size]])

    out.mkdir(parents=True)
    starts, sums = range(0, len(keys), size), torch.zeros(())
    for batch in progress(in_threads(read, starts, runtime.threads), f"encode {kind}", len(starts)):
        parts = {"tokens": backbone(batch)} | ({"edges": snapper.embed(batch)} if snapper else {})
        for part, rows in parts.items():
            RowFile(out / f"{part}.bin").append(rows.cpu().view(torch.int16).numpy())
        values = parts["tokens"].flatten(1, 2).float()
        sums = sums + torch.stack([values.mean(1), values.square().mean(1)]).sum(1).cpu()
    write_json(out / KEYS, keys)
    if keys:
        mean, square = sums / len(keys)
        np.save(out / MOMENTS, torch.stack([mean, (square - mean**2).clamp(min=1e-6).sqrt()]))


def _chosen_files(images: Path, kind: str, most: int) -> list[Path]:
    if kind == "synthetic":
        files = pngs_in(synthetic_folder(images) / "images")
        return [files[number] for number in evenly_spaced(len(files), most)]
    train = FrameStore(images / "train")
    files = [train.image_file(number) for number in spread_over(train.cases, most)]
    for split in ("val", "test") if kind == "labelled" else ():
        files += pngs_in(images / split / "images")
    return files


def spread_over(cases: np.ndarray, most: int) -> list[int]:
    """Evenly spaced frames of every patient, with as many of each as `most` allows."""
    groups = sorted((np.flatnonzero(cases == case) for case in np.unique(cases)), key=len)
    chosen: list[int] = []
    for done, numbers in enumerate(groups):
        share = max(1, (most - len(chosen)) // (len(groups) - done))
        chosen += numbers[evenly_spaced(len(numbers), share)].tolist()
    return sorted(chosen)
