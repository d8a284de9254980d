"""Segmenters: trained on real or synthetic frames, and scored on held-out videos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import segmentation_models_pytorch as smp
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torchmetrics.functional.classification import multiclass_confusion_matrix

from surgsynth import hub
from surgsynth.config.sections import Segmenter
from surgsynth.data.classes import Members, class_lookup
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import IGNORE, Shape, fit, fit_mask, opened, pngs_in, read_rgb
from surgsynth.data.store import FrameStore
from surgsynth.device import Compute, choose_compute
from surgsynth.evaluate.networks import normalise
from surgsynth.evaluate.overlap import hausdorff
from surgsynth.evaluate.rows import Row
from surgsynth.files import read_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.segment.augment import jitter_color, move
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Batch, Objective, Task

STRIDE = 32
WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class LabelledImages:
    files: Sequence[Path]
    lookup: np.ndarray
    shape: Shape

    def __getitem__(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        file = self.files[number]
        with opened(file.parents[1] / "masks" / file.name) as mask:
            labels = self.lookup[fit_mask(np.asarray(mask), self.shape)]
        return fit(read_rgb(file), self.shape), labels


def synthetic_images(manifest: Path, classes: Members, shape: Shape) -> LabelledImages:
    lookup = class_lookup(classes, read_json(manifest.with_name("classes.json")))
    return LabelledImages(pngs_in(manifest.with_name("images")), lookup, shape)


def real_images(
    labelled: Path, split: str, classes: Members, shape: Shape, videos: int | None = None
) -> LabelledImages:
    store = FrameStore(labelled / split)
    files = [
        store.image_file(n) for n, case in enumerate(store.cases) if not videos or case < videos
    ]
    return LabelledImages(files, class_lookup(classes, read_json(labelled / "classes.json")), shape)


def build_segmenter(
    architecture: str, settings: Segmenter, classes: int, start: Path | None = None
) -> nn.Module:
    options: dict[str, Any] = {"encoder_weights": None}
    if settings.pretrained and not start:
        file = hub.timm_encoder(settings.encoder).fetch() / WEIGHTS
        options = {"encoder_weights": True, "pretrained_cfg_overlay": {"file": str(file)}}
    model = smp.create_model(architecture, f"tu-{settings.encoder}", classes=classes, **options)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d) and layer.dilation[0] > 1 and layer.bias is None:
            layer.forward = partial(_skipping_padding, layer)  # type: ignore[method-assign]
    if start:
        model.load_state_dict(load_file(start / WEIGHTS))
    return model


def _skipping_padding(layer: nn.Conv2d, features: Tensor) -> Tensor:
    """DeepLab's widest filters reach past a small map, and then only their centres count."""
    if layer.dilation[0] < max(features.shape[2:]) or layer.weight.shape[1:] != (1, 3, 3):
        return nn.Conv2d.forward(layer, features)
    return features * layer.weight[None, :, 0, 1:2, 1:2].to(features.dtype)


def logits_of(model: nn.Module, pixels: Tensor) -> Tensor:
    height, width = pixels.shape[2:]
    padded = F.pad(normalise(pixels), (0, -width % STRIDE, 0, -height % STRIDE))
    return model(padded)[..., :height, :width].float()


def masked_loss(logits: Tensor, mask: Tensor) -> Tensor:
    total = F.cross_entropy(logits, mask.long(), ignore_index=IGNORE, reduction="sum")
    return total / (mask != IGNORE).sum().clamp(min=1)


@torch.no_grad()
def score(
    model: nn.Module, data: LabelledImages, classes: int, compute: Compute, runtime: Runtime
) -> dict[str, np.ndarray]:
    """A confusion matrix and Hausdorff distances for each image."""
    model.eval()
    size, count = runtime.batch_size or 8, len(data.files)
    parts = [range(start, min(start + size, count)) for start in range(0, count, size)]

    def predictions() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for pairs in in_threads(lambda part: [data[n] for n in part], parts, runtime.threads):
            images, masks = zip(*pairs, strict=True)
            with compute.autocast():
                logits = logits_of(model, compute.pixels(np.stack(images)))
            yield from zip(logits.argmax(1).cpu().numpy(), masks, strict=True)

    confusions, distances = [], []
    for predicted, true in progress(predictions(), "score", count):
        pair = torch.from_numpy(predicted), torch.from_numpy(true).long()
        confusions.append(multiclass_confusion_matrix(*pair, classes, None, IGNORE, False).numpy())
        distances.append(hausdorff(predicted, true, classes))
    return {"confusion": np.array(confusions), "hausdorff": np.array(distances)}


def train_segmenter(
    labelled: Path,
    architecture: str,
    row: Row,
    videos: int | None,
    real_classes: Members,
    scene_classes: Members,
    shape: Shape,
    settings: Segmenter,
    seed: int,
    out: Path,
    runtime: Runtime,
    manifest: Path | None = None,
    start: Path | None = None,
) -> None:
    """On the data set of `manifest`, on real frames, or on both; from `start` if given."""
    sources = [synthetic_images(manifest, scene_classes, shape)] if manifest else []
    if row.uses_real:
        sources.append(real_images(labelled, "train", real_classes, shape, videos))
    compute, classes = choose_compute(runtime), len(real_classes) + 1
    settings = settings.model_copy(update={"steps": settings.steps * row.length})
    trainer = Trainer(settings, seed, compute, runtime)
    model = compute.trainable(build_segmenter(architecture, settings, classes, start)).train()

    def example(rng: np.random.Generator) -> dict[str, object]:
        data = sources[len(sources) > 1 and rng.random() >= row.synthetic_share]
        image, mask = data[int(rng.integers(len(data.files)))]
        if row.augmentation != "none":
            image = jitter_color(image, rng)
        if row.augmentation == "spatial":
            image, mask = move(image, mask, rng)
        return {"image": image, "mask": mask}

    def loss(batch: Batch) -> Tensor:
        return masked_loss(logits_of(model, compute.pixels(batch["image"])), batch["mask"])

    objective = Objective("cross-entropy", model, loss, settings.learning_rate)
    trainer.run(Task([objective], example), f"{architecture}: {row.title}")
    trainer.write_curves(out)
    save_file({key: value.contiguous() for key, value in model.state_dict().items()}, out / WEIGHTS)
    for split in ("val", "test"):
        if len(store := FrameStore(labelled / split)):
            held_out = real_images(labelled, split, real_classes, shape)
            scores = score(model, held_out, classes, compute, runtime) | {"cases": store.cases}
            np.savez(out / f"{split}.npz", allow_pickle=False, diagonal=np.hypot(*shape), **scores)


def score_consistency(
    judge: Path,
    manifest: Path,
    architecture: str,
    scene_classes: Members,
    shape: Shape,
    settings: Segmenter,
    samples: int,
    out: Path,
    runtime: Runtime,
) -> None:
    """How well a segmenter that knows only real frames finds the scenes' labels in a data set."""
    compute, classes = choose_compute(runtime), len(scene_classes) + 1
    model = compute.trainable(build_segmenter(architecture, settings, classes, judge))
    data = synthetic_images(manifest, scene_classes, shape)
    files = [data.files[i] for i in evenly_spaced(len(data.files), samples)]
    scores = score(model, LabelledImages(files, data.lookup, shape), classes, compute, runtime)
    np.savez(out, confusion=scores["confusion"], scenes=[file.stem for file in files])
