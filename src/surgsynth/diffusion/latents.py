"""Training frames as latents and prompt embeddings, computed once for every training stage."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from surgsynth.data.arrays import RowFile
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import shape_of
from surgsynth.data.store import FrameStore
from surgsynth.device import Compute, choose_compute
from surgsynth.diffusion.autoencoder import LATENT_SCALE, Autoencoder, inference_batch
from surgsynth.diffusion.base import embed_prompts
from surgsynth.diffusion.folder import PALETTES, PROMPTS, ModelInfo
from surgsynth.errors import UserError
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime

Pictures = Callable[[int], np.ndarray]
VALIDATION, VALIDATION_FRAMES = "validation.npy", 16


def encode_frames(
    frames: Path,
    base: Path,
    base_name: str,
    prompt: str,
    prompt_per_video: bool,
    mirror: bool,
    out: Path,
    runtime: Runtime,
) -> None:
    store, compute = FrameStore(frames / "train"), choose_compute(runtime, float16_is_safe=True)
    shape = shape_of(store.image(0))
    autoencoder, rows = Autoencoder.load(base, compute), RowFile(out / "latents.bin")
    size = runtime.batch(inference_batch(compute, shape))

    def read(start: int) -> np.ndarray:
        return np.stack([store.image(n) for n in range(start, min(start + size, len(store)))])

    starts = range(0, len(store), size)
    for images in progress(in_threads(read, starts, runtime.threads), "encode", len(starts)):
        # The latent of a mirror image is not the mirrored latent.
        views = [images, images[:, :, ::-1].copy()] if mirror else [images]
        latents = torch.stack([autoencoder.encode(view) for view in views], 1).half().cpu()
        if not latents.isfinite().all():
            raise UserError("A frame's latent is not finite. Set `precision: float32`.")
        rows.append(latents.numpy())
    # Test patients choose nothing, so without validation patients, training frames stand in.
    scored = held_out if len(held_out := FrameStore(frames / "val")) else store
    np.save(out / VALIDATION, [*map(scored.image, evenly_spaced(len(scored), VALIDATION_FRAMES))])
    cases = store.cases if prompt_per_video else np.zeros_like(store.cases)
    # The number leads, so that a short context keeps it and a causal encoder spreads it.
    prompts = [f"{case} {prompt}" for case in np.unique(cases)] if prompt_per_video else [prompt]
    np.save(out / "cases.npy", cases)
    np.save(out / PROMPTS, embed_prompts(base, ["", *prompts]).numpy())
    shutil.copyfile(frames / PALETTES, out / PALETTES)
    ModelInfo(base=base_name, size=shape, prompts=prompts).write(out)


class LatentSet:
    """Crops of the frames' latents. With `pictures`, also of a picture for each frame."""

    def __init__(
        self, folder: Path, crop: int, compute: Compute, pictures: Pictures | None = None
    ) -> None:
        self.rows, self.cases = RowFile(folder / "latents.bin"), np.load(folder / "cases.npy")
        self.prompts = torch.from_numpy(np.load(folder / PROMPTS)).to(compute.device)
        self.side, self.pictures = crop // LATENT_SCALE, pictures
        # A long video gets more examples than a short one, but not in proportion.
        weights = np.bincount(self.cases)[self.cases] ** -0.5
        self.cumulative = np.cumsum(weights / weights.sum())[:-1]

    def example(self, rng: np.random.Generator) -> dict[str, object]:
        number = int(np.searchsorted(self.cumulative, rng.random()))
        views = self.rows[number]
        view = rng.integers(len(views))
        whole = self.pictures(number)[:, :: -1 if view else 1] if self.pictures else None
        latent, picture = crop_pair(views[view], whole, self.side, rng)
        noise = rng.standard_normal(latent.shape, np.float32)
        example = {"latent": latent, "noise": noise, "prompt": int(self.cases[number]) + 1}
        return example if picture is None else example | {"picture": picture}


def crop_pair(
    latent: np.ndarray, picture: np.ndarray | None, side: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    height, width = (min(side, whole) for whole in latent.shape[1:])
    top, left = rng.integers([latent.shape[1] - height + 1, latent.shape[2] - width + 1])
    y, x, rows, columns = (LATENT_SCALE * n for n in (top, left, height, width))
    part = None if picture is None else picture[y : y + rows, x : x + columns].copy()
    return latent[:, top : top + height, left : left + width].astype(np.float32), part
