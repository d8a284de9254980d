"""Training the labeller: on synthetic images and real masks, and then on its own labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from surgsynth.config.segment import Encoding, SelfTraining
from surgsynth.config.sources import ClassMatch
from surgsynth.data.classes import members
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import IGNORE, Shape, pngs_in, resize_mask
from surgsynth.device import Compute, choose_compute
from surgsynth.files import read_json
from surgsynth.progress import progress
from surgsynth.runtime import Runtime
from surgsynth.seeding import seed_for
from surgsynth.segment.bank import KEYS, MOMENTS, Bank, synthetic_folder
from surgsynth.segment.examples import LabelledImages, patients_within, real_images
from surgsynth.segment.head import FINER, REAL, SYNTHETIC, Head
from surgsynth.segment.info import WEIGHTS, SegmenterInfo, numbered
from surgsynth.segment.label_space import label_space, membership
from surgsynth.segment.labeller import head_probabilities, snapped
from surgsynth.segment.rare import odds_gains, with_gains
from surgsynth.segment.snap import Snapper
from surgsynth.training.loop import Trainer
from surgsynth.training.task import Batch, Objective, Task
from surgsynth.training.weights import save_weights

CONFIDENT, SNAP_WEIGHT, WEIGHT_DECAY, DICE_WEIGHT = 0.7, 0.7, 0.05, 0.5
# With this many labelled frames, real masks make up half of the examples.
HALF_REAL = 40
# An image shows a class from this share on. A class counts as being in a few images more.
SMALLEST_SHARE, FEW_IMAGES = 0.01, 5
GAIN_FRAMES = 100
# From a frame's key to the head's probabilities.
Reader = Callable[[str], np.ndarray]


@dataclass(frozen=True)
class Lessons:
    """Images by their keys in the bank, with a code for each cell of the head's grid."""

    keys: list[str]
    codes: list[np.ndarray]
    # For each code, the classes of the head that it allows. IGNORE allows none.
    allowed: np.ndarray
    origin: int = REAL

    @cached_property
    def areas(self) -> np.ndarray:
        return np.array([np.bincount(code.ravel(), minlength=IGNORE + 1) for code in self.codes])

    @cached_property
    def odds(self) -> np.ndarray:
        """Of drawing each image. Each class gets an equal share, so rare ones are seen often."""
        shows = self.areas[:, :IGNORE] > SMALLEST_SHARE * self.codes[0].size
        weights = (shows / (shows.sum(0) + FEW_IMAGES)).sum(1) + 1 / len(shows)
        return weights / weights.sum()


def train_labeller(
    tokens: list[Path],
    synthetic: Path,
    uses_scenes: bool,
    patients: int | None,
    scored: Mapping[str, ClassMatch],
    encoding: Encoding,
    shape: Shape,
    settings: SelfTraining,
    seed: int,
    out: Path,
    runtime: Runtime,
    labelled: Path | None = None,
) -> None:
    """`tokens` has the banks of the frames, of the synthetic images and of any labelled frames."""
    compute, bank, scenes = choose_compute(runtime), Bank(tokens), synthetic_folder(synthetic)
    scene_classes = read_json(scenes / "classes.json")
    space = label_space(scene_classes, scored, settings.objects)
    classes, unlabelled = len(space.counts_as), read_json(tokens[0] / KEYS)
    groups = membership(space.objects, classes)
    rows, columns, _ = bank.read(unlabelled[0], "tokens").shape
    grid, given = (columns * FINER, rows * FINER), {}
    if uses_scenes:
        images = LabelledImages(pngs_in(scenes / "images"), space.from_scenes, shape)
        given["synthetic"] = replace(
            _lessons(images, bank, grid, np.eye(classes)), origin=SYNTHETIC
        )
    if labelled:
        images = real_images(labelled, "train", members(scored, "real"), shape, patients)
        given["real"] = _lessons(images, bank, grid, np.eye(len(space.names))[:, space.counts_as])
        unlabelled = sorted(set(unlabelled) - set(given["real"].keys))
    real_count = len(given["real"].keys) if labelled else 0
    # A few real masks lack what is rare, such as gauze, and would unteach it. So they come in once
    # the frames' own labels hold it, unless a class can be learnt only from them.
    eases_in = uses_scenes and settings.rounds > 0 and space.scenes_have_all
    snapper = Snapper(encoding.snap, compute) if encoding.snap and settings.rounds else None
    torch.manual_seed(seed_for(seed, "head"))
    moments = torch.from_numpy(np.stack([np.load(folder / MOMENTS) for folder in tokens[:2]]))
    head = compute.trainable(Head(moments, classes))
    weighed = label_space(scene_classes, scored, [*settings.objects, *settings.small]).objects
    small = [index for group in weighed[len(space.objects) :] for index in group]
    loss = partial(_loss, head, compute.send(torch.from_numpy(membership(weighed, classes)[1:])))
    for number in range(1 + settings.rounds):
        sources = dict(given)
        if number and unlabelled:
            read = partial(_read, head.eval(), bank, compute)
            gains = _gains(read, unlabelled, given.get("synthetic"), small)
            sources["own"] = _own_lessons(read, gains, unlabelled, bank, groups, snapper)
        shares = source_shares(
            list(sources), real_count * (number / settings.rounds if eases_in else 1)
        )
        checkpoints = runtime.checkpoints and runtime.checkpoints / f"round{number}"
        trainer = Trainer(
            settings, seed_for(seed, number), compute, replace(runtime, checkpoints=checkpoints)
        )
        objective = Objective(
            "labels", head.train(), loss, settings.learning_rate, weight_decay=WEIGHT_DECAY
        )
        example = partial(_example, list(sources.values()), shares, bank)
        trainer.run(Task([objective], example), f"labeller, round {number}", more_follows=True)
    out.mkdir(parents=True)
    save_weights(head, out / WEIGHTS)
    SegmenterInfo(
        architecture="labeller",
        encoder=encoding.backbone,
        classes=numbered(space.names),
        size=shape,
        labelled_patients=patients_within(labelled, patients) if labelled else 0,
        counts_as=space.counts_as,
        objects=space.objects,
        snap=encoding.snap,
    ).write(out)


def source_shares(names: Sequence[str], real_count: float) -> np.ndarray:
    """The more real masks there are, the less the rest counts, and the scenes give way first."""
    real = real_count / HALF_REAL
    weights = {"real": real, "own": 0.6, "synthetic": 0.4 / (1 + real)}
    if "own" not in names:
        weights["synthetic"] = 1 / (1 + real)
    shares = np.array([weights[name] for name in names])
    return shares / shares.sum()


def _lessons(images: LabelledImages, bank: Bank, grid: Shape, allowed: np.ndarray) -> Lessons:
    known = bank.known(images.files)
    codes = [resize_mask(images.mask(number), grid) for number in known]
    return Lessons(list(known.values()), codes, _table(allowed))


def _table(allowed: np.ndarray) -> np.ndarray:
    return np.pad(allowed.astype(bool), ((0, IGNORE + 1 - len(allowed)), (0, 0)))


def _read(head: Head, bank: Bank, compute: Compute, key: str) -> np.ndarray:
    return head_probabilities(head, bank.read(key, "tokens"), compute)


def _gains(read: Reader, keys: list[str], scenes: Lessons | None, small: list[int]) -> np.ndarray:
    if not (scenes and small):
        return np.ones(1, np.float32)
    some = [read(keys[n])[:, ::2, ::2] for n in evenly_spaced(len(keys), GAIN_FRAMES)]
    shares = scenes.areas.sum(0) / scenes.areas.sum()
    return odds_gains(np.hstack([one.reshape(len(one), -1) for one in some]), shares, small)


def _own_lessons(
    read: Reader,
    gains: np.ndarray,
    keys: list[str],
    bank: Bank,
    groups: np.ndarray,
    snapper: Snapper | None,
) -> Lessons:
    """A confident class if there is one, and otherwise a confident object, or `no object`."""
    classes, codes = groups.shape[1], []
    for key in progress(keys, "label frames"):
        probabilities = with_gains(read(key), gains)
        if snapper:
            edges = bank.read(key, "edges")
            probabilities = snapped(probabilities, groups, snapper, edges, SNAP_WEIGHT)
        grouped = np.einsum("gc,chw->ghw", groups, probabilities)
        code = np.where(grouped.max(0) > CONFIDENT, classes + grouped.argmax(0), IGNORE)
        code = np.where(probabilities.max(0) > CONFIDENT, probabilities.argmax(0), code)
        codes.append(code.astype(np.uint8))
    return Lessons(keys, codes, _table(np.concatenate([np.eye(classes), groups])[:IGNORE]))


def _example(
    sources: list[Lessons], shares: np.ndarray, bank: Bank, rng: np.random.Generator
) -> dict[str, object]:
    source = sources[rng.choice(len(sources), p=shares)]
    number = rng.choice(len(source.keys), p=source.odds)
    tokens, allowed = bank.read(source.keys[number], "tokens"), source.allowed[source.codes[number]]
    return {"tokens": tokens, "origin": source.origin, "allowed": allowed}


def _loss(head: Head, objects: Tensor, batch: Batch) -> Tensor:
    """The cross-entropy of the allowed set, and a Dice loss that keeps thin objects from fading."""
    logits = head(batch["tokens"], batch["origin"]).permute(0, 2, 3, 1).flatten(0, 2)
    allowed = batch["allowed"].flatten(0, 2).float()
    with torch.autocast(logits.device.type, enabled=False):
        probabilities, counts = logits.softmax(1), allowed.amax(1)
        surprise = -((probabilities * allowed).sum(1) + 1e-8).log()
        # A set that reaches both into an object and out of it says nothing of that object.
        inside, outside = (allowed @ part.T > 0 for part in (objects, 1 - objects))
        predicted, true = probabilities @ objects.T * (inside ^ outside), inside & ~outside
        dice = (2 * (predicted * true).sum(0) + 1) / ((predicted + true).sum(0) + 1)
        entropy = (surprise * counts).sum() / counts.sum().clamp(min=1)
    return entropy + (1 - dice).sum() * DICE_WEIGHT
