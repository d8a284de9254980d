"""`surgsynth bench`: ours and the peer in turn, on full-size networks with random weights."""

import gc
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import torch

from surgsynth.bench.case import Case, Side
from surgsynth.bench.feed import feed_case
from surgsynth.bench.memory import watch_memory
from surgsynth.bench.names import TRAININGS, TRANSLATION
from surgsynth.bench.painted import painted_case
from surgsynth.bench.predict import predict_case
from surgsynth.bench.read_video import read_video_case
from surgsynth.bench.recolor import recolor_case
from surgsynth.bench.training import encoding_case, training_case
from surgsynth.bench.translation import translation_cases
from surgsynth.config.sections import Distill, Finetune, Recolor
from surgsynth.device import choose_compute
from surgsynth.diffusion.full_size import random_vae, save_random_models
from surgsynth.progress import log
from surgsynth.runtime import Runtime, hardware

SHAPE, RECOLORED_SCENES, FED_SCENES = (512, 512), 1000, 96
PAINTED_SHAPE, PAINTED_SCENES = (224, 128), 200
VIDEO_SHAPE, VIDEO_SECONDS, VIDEO_SAMPLES = (1920, 1080), 3600, 60
# Two optimisers' state for all of SD's weights would not fit a small machine, hence LoRA.
TRAINING: dict[str, dict[str, Any]] = {
    "cpu": {"steps": 1, "batch_size": 2, "crop": 256, "lora_rank": 64},
    "cuda": {"steps": 10, "batch_size": 8, "crop": 512},
}


def run_bench(out: Path, names: Collection[str], repeats: int, compiled: bool) -> pd.DataFrame:
    runtime, rows = Runtime(compile=compiled), []
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".work", dir=out.parent) as folder:
        for case in _cases(names, Path(folder), runtime):
            rows.append(measure(case, Path(folder), repeats, runtime))
            pd.DataFrame(rows).to_csv(out, index=False, float_format="%.4g")
            del case  # Its networks have to go before the next ones come.
    return pd.DataFrame(rows)


def _cases(names: Collection[str], work: Path, runtime: Runtime) -> Iterator[Case]:
    models = work / "models"
    if "recolor" in names:
        yield recolor_case(work, SHAPE, RECOLORED_SCENES, Recolor(), runtime)
    if "read_video" in names:
        yield read_video_case(work, VIDEO_SHAPE, VIDEO_SECONDS, VIDEO_SAMPLES)
    if "feed" in names:
        yield feed_case(work, SHAPE, FED_SCENES, runtime)
    if "painted" in names:
        yield painted_case(work, PAINTED_SHAPE, PAINTED_SCENES, random_vae(), runtime)
    if "predict" in names:
        yield predict_case(work, runtime)
    if set(names) & {*TRANSLATION, *TRAININGS}:
        save_random_models(models)
    if set(names) & set(TRANSLATION):
        yield from (c for c in translation_cases(models, work, SHAPE, runtime) if c.name in names)
    sizes = TRAINING[choose_compute(runtime).device.type]
    if "encode" in names:
        yield encoding_case(models / "sd15", work, sizes["crop"], Runtime())
    for name, settings in (("finetune", Finetune(**sizes)), ("distill", Distill(**sizes))):
        if name in names:
            torch.compiler.reset()
            gc.collect()
            yield training_case(models / "sd15", work, settings, Runtime())


def measure(case: Case, work: Path, repeats: int, runtime: Runtime) -> dict[str, object]:
    """Seconds for each scene or step. The warm-up has a round of its own."""
    log.info("Timing %s", case.name)
    sides = case.ours, case.peer
    rounds = np.array([[_run(side, work) for side in sides] for _ in range(1 + repeats)])
    warmup, (ours, peer), memory = rounds[0, :, 0], rounds[1:, :, 0].T, rounds[1:, :, 1].max(0)
    return {
        "case": case.name,
        "ours_s": np.median(ours),
        "peer": case.peer_name,
        "peer_s": np.median(peer),
        "ratio": np.median(peer / ours),
        "device": hardware(runtime.threads),
        "ratio_min": min(peer / ours),
        "ratio_max": max(peer / ours),
        "ours_warmup_s": warmup[0],
        "peer_warmup_s": warmup[1],
        "ours_peak_mb": memory[0],
        "peer_peak_mb": memory[1],
    }


def _run(side: Side, work: Path) -> tuple[float, int]:
    with TemporaryDirectory(dir=work) as out:
        peak_mb, started = watch_memory(), time.perf_counter()
        side.run(Path(out))
        return (time.perf_counter() - started) / side.count, peak_mb()
