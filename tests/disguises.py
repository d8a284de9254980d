"""Ways in which a copy may differ from its frame, and how many of them the audit finds."""

import cv2
import numpy as np
from helpers import save

from surgsynth.data.images import resize
from surgsynth.data.store import FrameStore, Record
from surgsynth.datasets.privacy import PrivacyAudit


def moved(image, shift=(0, 0), zoom=1.0, degrees=0.0, border=cv2.BORDER_REFLECT):
    """`shift` is in 896ths of the width."""
    height, width = image.shape[:2]
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    motion[:, 2] += np.multiply(shift, width / 896)
    return cv2.warpAffine(image, motion, (width, height), borderMode=border)


def square(image, place=0.5):
    height, width = image.shape[:2]
    left = round(place * (width - height))
    return image[:, left : left + height]


def recoloured(image, rng):
    curves = np.linspace(0, 1, 256)[:, None] ** rng.uniform(0.65, 1.4) * rng.uniform(0.7, 1.1, 3)
    return cv2.LUT(image, (255 * curves).clip(0, 255).astype(np.uint8)[None])


def mixed(image, rng, reach=1):
    border = rng.choice([cv2.BORDER_REFLECT, cv2.BORDER_CONSTANT])
    shift, degrees = rng.uniform(-24, 24, 2) * reach, rng.choice([-5, 5]) * reach
    image = recoloured(moved(image, shift, 1 + 0.1 * reach, degrees, int(border)), rng)
    image = square(image) if rng.random() < 0.5 else image
    return np.ascontiguousarray(image[:, :: rng.choice([-1, 1])])


def blurred(image):
    height, width = image.shape[:2]
    return resize(resize(image, (96, round(96 * height / width))), (width, height))


NEAR_COPIES = {
    "shifted": lambda image, rng: moved(image, rng.permutation([0, rng.choice([-24, 24])])),
    "zoomed": lambda image, rng: moved(image, zoom=rng.choice([0.9, 1.1])),
    "turned": lambda image, rng: moved(image, degrees=rng.choice([-5, 5])),
    "square": lambda image, rng: square(image),
    "square at one side": lambda image, rng: square(image, rng.choice([0, 1])),
    "mixed": mixed,
    "mixed, three times as far": lambda image, rng: mixed(image, rng, 3),
    "mixed and blurred": lambda image, rng: mixed(blurred(image), rng),
}


def caught_shares(audit, originals, folder, rng):
    shares = {}
    for name, disguise in NEAR_COPIES.items():
        copies = [
            save(folder / name / f"{n}.jpg", disguise(image, rng), quality=75)
            for n, image in enumerate(originals)
        ]
        shares[name] = np.mean(audit.similarities(copies, 1) > audit.threshold)
    return shares


def audit_of(folder, train, val):
    for split, images in (("train", train), ("val", val), ("test", [])):
        FrameStore(folder / split).write(Record("", "", image) for image in images)
    return PrivacyAudit(folder)
