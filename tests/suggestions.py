"""Compares the frames that `suggest` chooses with random ones, for docs/segmenter.md.

python tests/suggestions.py results/endoscapes-cpu/work/endoscapes

Run the Endoscapes study's `segmenter` first. Its masks stand for what a person would draw. The
model learns from the chosen masks alone, so that nothing else hides the difference.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from surgsynth.config.segment import Encoding, SelfTraining
from surgsynth.config.sources import ClassMatch
from surgsynth.data.images import read_rgb, shape_of
from surgsynth.data.store import FrameStore, Record
from surgsynth.evaluate.labeller import score_labeller
from surgsynth.runtime import Runtime
from surgsynth.segment.choice import choose_frames
from surgsynth.segment.self_training import train_labeller

COUNT, SEEDS = 15, range(4)
SCORED = {"gallbladder": ClassMatch(), "tool": ClassMatch()}


def dice_from(chosen, seed, work, scratch, runtime):
    labelled, subset = work / "larger/labelled", scratch / "labelled"
    pool = FrameStore(labelled / "train")
    masks = {n: read_rgb(pool.mask_file(n))[..., 0] for n in chosen}
    FrameStore(subset / "train").write(Record("", "", pool.image(n), masks[n]) for n in chosen)
    shutil.copy(labelled / "classes.json", subset)
    tokens = [work / "tokens" / name for name in ("frames", "synthetic", "labelled")]
    settings = SCORED, Encoding(snap=None), shape_of(pool.image(0)), SelfTraining(rounds=0), seed
    model, scores = scratch / "model", scratch / "scores.npz"
    train_labeller(tokens, work / "labeller_scenes", False, None, *settings, model, runtime, subset)
    score_labeller(model, labelled, tokens, [[name] for name in SCORED], "val", scores, runtime)
    return np.load(scores)["dice"][1:].mean()


def main(work):
    runtime, pool = Runtime(), FrameStore(work / "larger/labelled/train")
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        among = np.sort(rng.choice(len(pool), 2 * len(pool) // 3, replace=False))
        rules = {
            "random": rng.choice(len(among), COUNT, replace=False),
            "suggested": choose_frames(pool.cases[among], COUNT, rng),
        }
        for rule, chosen in rules.items():
            with tempfile.TemporaryDirectory() as scratch:
                dice = dice_from(among[chosen], seed, work, Path(scratch), runtime)
            print(f"seed {seed}, {rule}: {dice:.4f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
