"""The features of one image set under one network, and LPIPS, which needs pairs of images."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from surgsynth.data.images import Shape
from surgsynth.device import choose_compute
from surgsynth.evaluate.networks import load_extractor, load_lpips
from surgsynth.evaluate.samples import measured_view, sample_files
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import rng_for

LPIPS_PAIRS = 2000


def _batches(files: Sequence[Path], shape: Shape, runtime: Runtime) -> Iterator[list[np.ndarray]]:
    size = runtime.batch(16)
    parts = [files[start : start + size] for start in range(0, len(files), size)]
    views = in_threads(lambda part: [measured_view(f, shape) for f in part], parts, runtime.threads)
    return progress(views, "features", len(parts))


@torch.no_grad()
def compute_features(
    images: Path,
    name: str,
    network: str,
    split: str,
    samples: int,
    shape: Shape,
    out: Path,
    runtime: Runtime,
) -> None:
    extract = load_extractor(network, choose_compute(runtime))
    batches = _batches(sample_files(images, name, split, samples), shape, runtime)
    np.save(out, torch.cat([extract(batch).float().cpu() for batch in batches]).numpy())


@torch.no_grad()
def compute_lpips(
    images: Path,
    frames: Path,
    name: str,
    split: str,
    samples: int,
    shape: Shape,
    out: Path,
    runtime: Runtime,
) -> None:
    """Two columns: an image against a random held-out frame, and against another of its set."""
    distance, rng = load_lpips(choose_compute(runtime)), rng_for("pairs")
    files = sample_files(images, name, split, samples)
    reference = sample_files(frames, "reference", split, samples)
    own = [files[i] for i in rng.permutation(len(files))[:LPIPS_PAIRS]]
    real = [reference[i] for i in rng.integers(len(reference), size=len(own))]
    streams = (_batches(side, shape, runtime) for side in (own, real, own[1:] + own[:1]))
    rows = [
        torch.stack([distance(batch, frames), distance(batch, others)], 1).cpu()
        for batch, frames, others in zip(*streams, strict=True)
    ]
    np.save(out, torch.cat(rows).numpy())
