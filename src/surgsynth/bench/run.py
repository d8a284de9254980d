"""`surgsynth bench`: ours and the peer in turn, on full-size networks with random weights."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from surgsynth.bench.cases import Case, Side, recolor_case, translation_cases
from surgsynth.config.sections import Recolor
from surgsynth.diffusion.full_size import save_random_models
from surgsynth.progress import log
from surgsynth.runtime import Runtime, hardware

SHAPE, RECOLORED_SCENES = (512, 512), 1000


def run_bench(out: Path, repeats: int) -> pd.DataFrame:
    runtime = Runtime()
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".work", dir=out.parent) as folder:
        work = Path(folder)
        save_random_models(work / "models")
        cases = [*translation_cases(work / "models", work, SHAPE, runtime)]
        cases.append(recolor_case(work, SHAPE, RECOLORED_SCENES, Recolor(), runtime))
        table = pd.DataFrame(measure(case, work, repeats, runtime) for case in cases)
    table.to_csv(out, index=False, float_format="%.4g")
    return table


def measure(case: Case, work: Path, repeats: int, runtime: Runtime) -> dict[str, object]:
    """Seconds for each scene. The first round is the warm-up, and is reported apart."""
    log.info("Timing %s", case.name)
    rounds = [[_seconds(side, work) for side in (case.ours, case.peer)] for _ in range(1 + repeats)]
    ours, peer = np.array(rounds[1:]).T
    return {
        "case": case.name,
        "ours_s": np.median(ours),
        "peer": case.peer_name,
        "peer_s": np.median(peer),
        "ratio": np.median(peer / ours),
        "device": hardware(runtime.threads),
        "ratio_min": min(peer / ours),
        "ratio_max": max(peer / ours),
        "ours_warmup_s": rounds[0][0],
        "peer_warmup_s": rounds[0][1],
    }


def _seconds(side: Side, work: Path) -> float:
    with TemporaryDirectory(dir=work) as out:
        started = time.perf_counter()
        side.run(Path(out))
        return (time.perf_counter() - started) / side.images
