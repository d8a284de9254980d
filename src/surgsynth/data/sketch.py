"""What is kept of a picture in order to find its copies: a grey thumbnail, and landmarks."""

from pathlib import Path

import cv2
import numpy as np

from surgsynth.data.arrays import RowFile
from surgsynth.data.images import resize, shape_of
from surgsynth.data.lens import well_inside_lens
from surgsynth.data.signature import local_contrast

WIDTH, HEIGHT = 176, 100
LANDMARKS = 64
# Thumbnails are stored at half the size at which landmarks are found. 0 is outside the lens.
SKETCH = np.dtype(
    [
        ("grey", np.uint8, (HEIGHT // 2, WIDTH // 2)),
        ("count", np.uint8),
        ("points", np.float16, (LANDMARKS, 2)),
        ("descriptors", np.uint8, (LANDMARKS, 128)),
    ]
)


class SketchFile:
    def __init__(self, path: Path) -> None:
        self.rows = RowFile(path)

    def append(self, record: np.ndarray) -> None:
        self.rows.append(np.frombuffer(record.tobytes(), np.uint8)[None])

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, start: int, count: int) -> np.ndarray:
        return self.rows.read(start, count).view(SKETCH)[:, 0]

    def __getitem__(self, number: int) -> np.ndarray:
        return self.read(number, 1)[0]


def sketch(image: np.ndarray) -> np.ndarray:
    """One record of type `SKETCH`."""
    width, height = shape_of(image)
    scale = min(WIDTH / width, HEIGHT / height) / 2
    half = max(4, round(width * scale)), max(4, round(height * scale))
    probe = resize(image, (2 * half[0], 2 * half[1]))
    inside = well_inside_lens(probe).astype(np.float32)
    grey = cv2.transform(probe.astype(np.float32), np.full((1, 3), 1 / 3))
    # Equal contrast everywhere, so that recolouring does not change which landmarks are strongest.
    even = cv2.GaussianBlur(local_contrast(grey, inside, 6, floor=2), (0, 0), 1.2)
    even = (128 + 48 * even).clip(0, 255).astype(np.uint8)
    finder = cv2.SIFT.create(LANDMARKS, contrastThreshold=0.01)
    keypoints, descriptors = finder.detectAndCompute(even, None)
    record = np.zeros((), SKETCH)
    small = np.where(resize(inside, half) > 0.99, resize(grey, half).round().clip(1, 255), 0)
    record["grey"][: half[1], : half[0]] = small
    if count := min(len(keypoints), LANDMARKS):
        record["count"] = count
        record["points"][:count] = (np.array([k.pt for k in keypoints[:count]]) - 0.5) / 2
        record["descriptors"][:count] = descriptors[:count]
    return record


def descriptors_of(record: np.ndarray) -> np.ndarray:
    """The square root makes Euclidean distance the better, Hellinger, one."""
    raw = record["descriptors"][: record["count"]].astype(np.float32)
    return np.sqrt(raw / (raw.sum(1, keepdims=True) + 1e-6))


def mirrored(record: np.ndarray) -> np.ndarray:
    """The sketch of the mirror image. Landmarks turn with a picture, so one mirror is enough."""
    other = np.zeros((), SKETCH)
    other["count"] = record["count"]
    other["grey"] = record["grey"][:, ::-1]
    other["points"] = record["points"] * [-1, 1] + [WIDTH // 2 - 1, 0]
    cells = record["descriptors"].reshape(LANDMARKS, 4, 4, 8)
    other["descriptors"] = cells[:, ::-1][..., -np.arange(8)].reshape(LANDMARKS, 128)
    return other
