"""One row of the downstream table: a segmenter on real frames, a synthetic set, or both."""

from functools import partial
from pathlib import Path

from surgsynth.config.rows import Phase
from surgsynth.config.sections import Segmenter
from surgsynth.data.classes import Members
from surgsynth.data.images import Shape
from surgsynth.device import choose_compute
from surgsynth.runtime import Runtime
from surgsynth.segment.examples import patients_within, real_images, synthetic_images
from surgsynth.segment.info import SegmenterInfo, numbered
from surgsynth.segment.networks import build_network, save_model
from surgsynth.segment.supervised import draw_example, supervised_loss
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Objective, Task


def train_row(
    labelled: Path,
    architecture: str,
    phase: Phase,
    patients: int | None,
    names: list[str],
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
    """`manifest` is the synthetic set's, and `start` the model of an earlier phase."""
    mix, share = [], phase.share_beside(patients_within(labelled, patients))
    if manifest:
        mix.append((synthetic_images(manifest, scene_classes, shape), share))
    if phase.uses_real:
        real = real_images(labelled, "train", real_classes, shape, patients)
        mix.append((real, 1 - share))
    info = SegmenterInfo(
        architecture=architecture,
        encoder=settings.encoder,
        classes=numbered(["other", *names]),
        size=shape,
        labelled_patients=patients_within(labelled, patients),
    )
    compute = choose_compute(runtime)
    settings = settings.model_copy(update={"steps": settings.steps * phase.length})
    trainer = Trainer(settings, seed, compute, runtime)
    model = compute.trainable(build_network(info, settings.pretrained, start)).train()
    loss = supervised_loss(model, trainer)
    objective = Objective("cross-entropy", model, loss, settings.learning_rate)
    trainer.run(Task([objective], partial(draw_example, mix, phase.augmentation)), architecture)
    trainer.write_curves(out)
    save_model(model, info, out)
