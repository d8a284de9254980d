"""The gate that the light autoencoder has to pass, on images that it never trained on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from surgsynth.diffusion.autoencoder import Autoencoder

MOST_DECIBELS_LOST = 1
DETAIL_STRENGTH = (0.85, 1.15)
LEAST_DETAIL_MATCH = 0.9


def judge(
    light: Autoencoder, full: Autoencoder, sets: Mapping[str, Sequence[np.ndarray]]
) -> dict[str, Any]:
    scores = {
        name: {
            coder.kind: likeness(images, [_round_trip(coder, image) for image in images])
            for coder in (light, full)
        }
        for name, images in sets.items()
        if images
    }
    failures = [f"on {name}, {why}" for name, pair in scores.items() for why in shortfalls(**pair)]
    return {"failures": failures if scores else ["no image was held out"], "scores": scores}


def likeness(originals: Sequence[np.ndarray], copies: Sequence[np.ndarray]) -> dict[str, float]:
    """PSNR; the strength of fine detail; and its correlation with the originals' detail."""
    theirs, ours = (np.concatenate([_detail(one) for one in each]) for each in (originals, copies))
    strength = float(np.linalg.norm(ours) / np.linalg.norm(theirs))
    return {
        "psnr": float(np.mean([cv2.PSNR(*pair) for pair in zip(originals, copies, strict=True)])),
        "detail_strength": strength,
        "detail_match": float(ours @ theirs / (theirs @ theirs)) / max(strength, 1e-9),
    }


def shortfalls(light: Mapping[str, float], full: Mapping[str, float]) -> Iterator[str]:
    """PSNR alone would pass a blur, and strength alone a blur with noise on it."""
    if (lost := full["psnr"] - light["psnr"]) > MOST_DECIBELS_LOST:
        yield f"its PSNR is {lost:.1f} dB below the VAE's"
    low, high = (bound * full["detail_strength"] for bound in DETAIL_STRENGTH)
    if not low <= light["detail_strength"] <= high:
        share = light["detail_strength"] / full["detail_strength"]
        yield f"its fine detail has {share:.0%} of the strength of the VAE's"
    if light["detail_match"] < LEAST_DETAIL_MATCH * full["detail_match"]:
        yield "its fine detail follows the images less closely than the VAE's"


def _round_trip(coder: Autoencoder, image: np.ndarray) -> np.ndarray:
    return coder.decode(coder.encode(image[None].copy()))[0].cpu().numpy()


def _detail(image: np.ndarray) -> np.ndarray:
    levels = image.astype(np.float32)
    return (levels - cv2.blur(levels, (3, 3))).ravel()
