"""Recognising frames that were taken outside the body.

Colour clears the frames that are plainly tissue. An ImageNet classifier judges the others, by
whether it sees what it usually takes tissue for, or people, rooms and things.
"""

import threading
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from surgsynth import hub
from surgsynth.data.images import resize

NETWORK = "mobilenetv3_large_100.ra_in1k"
WEIGHTS = hub.timm_encoder(NETWORK)
PROBE = (224, 128)
# ImageNet classes, by number.
TISSUE_LIKE = [
    *(5, 6, 114, 117, 149, 341, 390),  # rays, slug, nautilus, dugong, hog, eel
    *(467, 582, 766, 925, 926, 928, 950, 952, 956, 957, 961),  # meat, stews, fruit, dough
    *(499, 618, 633, 696, 714, 731, 772, 784, 813, 816, 845, 910),  # hand tools
    *(521, 728, 739, 909, 923, 971),  # pots, plastic bag, bubble
]
OUTSIDE = [
    *(400, 457, 608, 610, 617, 652, 697, 834, 841, 903, 906, 982),  # clothes, wig, groom
    *(423, 424, 453, 523, 532, 553, 559, 624, 648, 762, 799, 830, 894, 905),  # rooms, furniture
    *(480, 527, 598, 620, 664, 688, 713, 760, 781, 782, 851, 872, 916, 526),  # screens, devices
    *(504, 967, 968),  # cups
    *range(151, 294),  # hair and eyes: dogs and cats
]
_loading = threading.Lock()


def is_outside_body(image: np.ndarray) -> bool:
    probe = resize(image, PROBE)
    hue, saturation = _lit_colours(probe)
    if not len(hue) or _is_plainly_tissue(hue, saturation):
        return False
    return not (is_test_card(probe) or _is_formless(probe)) and tissue_score(probe) < 0.05


def tissue_score(probe: np.ndarray) -> float:
    """About 1.5 inside the body, and below 0 outside it."""
    with _loading:
        classify = _classifier()
    logits = classify(probe)
    evidence = (logits - logits.mean()) / logits.std()
    hue, saturation = _lit_colours(probe)
    drapes = float(np.mean((hue >= 160) & (hue < 250) & (saturation > 50)))
    against = 0.2 * np.sort(evidence[OUTSIDE])[-3:].mean() + 0.5 * min(drapes, 0.4)
    return float(evidence[TISSUE_LIKE].mean() - against)


def is_test_card(image: np.ndarray) -> bool:
    """Strong colours from all round the wheel. No body and no theatre has them."""
    hue, saturation = _lit_colours(image)
    sixths = np.bincount((hue[saturation > 70] + 30).astype(int) % 360 // 60, minlength=6)
    return bool(np.sort(sixths)[2] > 0.08 * len(hue))


def _lit_colours(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hues from -90 to 270 degrees, with red at 0, and saturations up to 255."""
    pixels = cv2.cvtColor(resize(image, (56, 32)), cv2.COLOR_RGB2HSV_FULL).reshape(-1, 3)
    hue, saturation, _ = pixels[pixels[:, 2] > 40].T
    return (hue * (360 / 256) + 90) % 360 - 90, saturation


def _is_plainly_tissue(hue: np.ndarray, saturation: np.ndarray) -> bool:
    """Red nearly all over, and a deeper red than skin."""
    reddish = np.mean((hue > -70) & (hue < 50) & (saturation > 40))
    shade, depth = np.median(hue), np.median(saturation)
    return bool(reddish > 0.85 and shade < 13 and depth > (100 if shade > 5 else 70))


def _is_formless(probe: np.ndarray) -> bool:
    """With no edge at all there is nothing to recognise, as behind a fogged lens."""
    grey = probe.mean(2, dtype=np.float32)
    fine, coarse = (np.abs(grey - cv2.GaussianBlur(grey, (0, 0), s)).mean() for s in (1, 4))
    return bool(fine <= 0.125 * coarse)


@cache
def _classifier() -> Callable[[np.ndarray], np.ndarray]:
    weights = WEIGHTS.fetch() / WEIGHTS.files[0]
    import timm
    import torch
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController().select(user_api="openmp")
    network = timm.create_model(NETWORK, checkpoint_path=str(weights)).eval()
    mean, spread = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))

    @torch.inference_mode()
    def classify(probe: np.ndarray) -> np.ndarray:
        torch.get_num_threads()  # torch sets a new thread's count at its first use.
        pixels = (torch.tensor(probe) / 255 - mean) / spread
        # Frames are worked on in parallel, and torch's threads would only wait for each other.
        with pools.limit(limits=1):
            return network(pixels[None].permute(0, 3, 1, 2))[0].numpy()

    return classify
