"""Scoring a labeller on held-out frames, from their stored tokens."""

from pathlib import Path

from surgsynth.data.classes import Members
from surgsynth.evaluate.scores import save_scores
from surgsynth.runtime import Runtime
from surgsynth.segment.bank import Bank
from surgsynth.segment.examples import held_out_images
from surgsynth.segment.labeller import Labeller


def score_labeller(
    model: Path,
    labelled: Path,
    tokens: list[Path],
    real_classes: Members,
    split: str,
    out: Path,
    runtime: Runtime,
) -> None:
    labeller, bank = Labeller(model, runtime), Bank(tokens)
    truth, cases = held_out_images(labelled, split, real_classes)
    probabilities = (labeller.read_file(file, bank) for file in truth.files)
    save_scores(probabilities, truth, cases, out, runtime.threads)
