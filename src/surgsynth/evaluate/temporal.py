"""How steady a set of clips is, and whether it has paid for that in sharpness or realism."""

from collections import deque
from collections.abc import Iterable
from functools import reduce
from pathlib import Path

import cv2
import numpy as np
import torch

from surgsynth.config.clips import GAPS
from surgsynth.data.clips import written_clips
from surgsynth.data.flow import Flow, read_flow
from surgsynth.data.frames import evenly_spaced
from surgsynth.data.images import Shape, read_rgb
from surgsynth.data.item import Item
from surgsynth.device import choose_compute
from surgsynth.evaluate.networks import load_extractor
from surgsynth.evaluate.samples import measured_view
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime

# Frames of one clip are much alike, so more would add little.
FEATURES_OF_A_CLIP = 3


def warp_error(image: np.ndarray, later: np.ndarray, flow: Flow) -> tuple[float, int]:
    """Summed over the points that stay in view, in levels of 255; and how many those are."""
    errors = np.abs(flow.pull(later.astype(np.float32)) - image).mean(2)[~flow.hidden]
    return float(errors.sum()), len(errors)


def sharpness(image: np.ndarray) -> float:
    return float(np.abs(cv2.Laplacian(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.CV_32F)).mean())


def clip_scores(frames: Iterable[tuple[np.ndarray, Flow]]) -> np.ndarray:
    """A sum and a count: for the warp error at each gap, and for sharpness."""
    sums = np.zeros((len(GAPS) + 1, 2))
    recent: deque[tuple[np.ndarray, Flow]] = deque(maxlen=max(GAPS))
    for image, flow in frames:
        for place, gap in enumerate(GAPS):
            if len(recent) >= gap:
                images, flows = zip(*list(recent)[-gap:], strict=True)
                sums[place] += warp_error(images[0], image, reduce(Flow.then, flows))
        sums[-1] += sharpness(image), 1
        recent.append((image, flow))
    return sums


@torch.no_grad()
def score_clips(
    clips: Path, count: int, network: str, shape: Shape, out: Path, runtime: Runtime
) -> None:
    chosen = written_clips(clips, count)[1]

    def frame(item: Item) -> tuple[np.ndarray, Flow]:
        image = read_rgb(Path(item.path))
        return image, read_flow(item, image, None)

    sums = in_threads(lambda own: clip_scores(map(frame, own)), chosen.values(), runtime.threads)
    extract, features = load_extractor(network, choose_compute(runtime)), []
    for items in progress(chosen.values(), "features"):
        places = np.resize(evenly_spaced(len(items), FEATURES_OF_A_CLIP), FEATURES_OF_A_CLIP)
        views = [measured_view(Path(items[place].path), shape) for place in places]
        features.append(extract(views).float().cpu().numpy())
    np.savez(out, clips=list(chosen), sums=list(sums), features=features)
