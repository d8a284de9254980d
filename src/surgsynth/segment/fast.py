"""The fast segmenter: a small network, taught by the model-labelled frames."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from surgsynth.config.segment import FastTraining
from surgsynth.config.sources import ClassMatch
from surgsynth.data.classes import members
from surgsynth.data.images import Shape, pngs_in
from surgsynth.device import choose_compute
from surgsynth.files import read_json
from surgsynth.runtime import Runtime
from surgsynth.segment.bank import synthetic_folder
from surgsynth.segment.examples import LabelledImages, patients_within, real_images
from surgsynth.segment.info import ONNX, SegmenterInfo
from surgsynth.segment.label_space import label_space
from surgsynth.segment.networks import build_network, logits_of, save_model
from surgsynth.segment.props import Props
from surgsynth.segment.supervised import draw_example, supervised_loss
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Objective, Task

DECODER_RATE, WEIGHT_DECAY, AVERAGING = 3, 0.05, 0.99
MOST_REAL_SHARE = 0.5


def train_fast(
    manifest: Path,
    synthetic: Path,
    patients: int | None,
    scored: Mapping[str, ClassMatch],
    shape: Shape,
    settings: FastTraining,
    seed: int,
    out: Path,
    runtime: Runtime,
    labelled: Path | None = None,
) -> None:
    folder = manifest.parent
    taught = LabelledImages(pngs_in(folder / "images"), np.arange(256, dtype=np.uint8), shape)
    mix = [(taught, 1.0)]
    if labelled:
        real = real_images(labelled, "train", members(scored, "real"), shape, patients)
        # A real mask counts several times, but a few of them must not crowd out the other patients.
        share = min(MOST_REAL_SHARE, 3 * len(real.files) / len(taught.files))
        mix = [(taught, 1 - share), (real, share)]
    scenes = synthetic_folder(synthetic)
    space = label_space(read_json(scenes / "classes.json"), scored, ())
    props = Props(scenes, settings.pasted, space, shape)

    def example(rng: np.random.Generator) -> dict[str, np.ndarray]:
        return props.paste(draw_example(mix, "spatial", rng), rng)

    info = SegmenterInfo(
        architecture="fast",
        encoder=settings.encoder,
        classes=read_json(folder / "classes.json"),
        size=shape,
        labelled_patients=patients_within(labelled, patients) if labelled else 0,
    )
    compute = choose_compute(runtime)
    trainer = Trainer(settings, seed, compute, runtime)
    model: Any = compute.trainable(build_network(info, settings.pretrained)).train()
    objective = Objective(
        "cross-entropy",
        model,
        supervised_loss(model, trainer),
        settings.learning_rate,
        average=deepcopy(model).requires_grad_(False),
        decay=AVERAGING,
        weight_decay=WEIGHT_DECAY,
        rate_scales=dict.fromkeys([model.entries, model.mixers, model.exit], DECODER_RATE),
    )
    trainer.run(Task([objective], example), "segmenter")
    trainer.write_curves(out)
    save_fast(objective.result, info, out)


def save_fast(model: Any, info: SegmenterInfo, out: Path) -> None:
    model = model.to("cpu", memory_format=torch.contiguous_format).eval()
    save_model(model, info, out)
    example = torch.zeros(2, *info.size[::-1], 3, dtype=torch.uint8)
    with warnings.catch_warnings(action="ignore"):
        # The newer exporter takes ten times as long, and stores this machine's paths in the file.
        torch.onnx.export(
            _FromBytes(model).eval(),
            (example,),
            out / ONNX,
            input_names=["image"],
            output_names=["probabilities"],
            dynamic_axes={
                "image": {0: "images", 1: "height", 2: "width"},
                "probabilities": {0: "images", 2: "rows", 3: "columns"},
            },
            opset_version=17,
            dynamo=False,
        )


class _FromBytes(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        return logits_of(self.model, image.permute(0, 3, 1, 2).float() / 255).softmax(1)
