"""Finding a picture's copy among many: shifted, zoomed, turned, cut, mirrored or recoloured.

Landmarks are looked up in an index. The few frames that most of them point to are aligned with
the picture, and then compared pixel by pixel.
"""

import math

import cv2
import faiss
import numpy as np

from surgsynth.data.signature import local_contrast
from surgsynth.data.sketch import LANDMARKS, SketchFile, descriptors_of, mirrored

# Copies reach 0.85 or more, and frames of different patients seldom 0.3.
COPY_SIMILARITY = 0.6
NEIGHBOURS, CANDIDATES, FEWEST_AGREEING = 3, 3, 4
# Fewer landmarks than this are searched exhaustively.
SMALL_INDEX = 4000
# Less common ground than this, in thumbnail pixels, can agree by chance and counts for less.
ENOUGH_OVERLAP = 1200


class CopyFinder:
    def __init__(self, sketches: SketchFile) -> None:
        self.sketches = sketches
        self.index: faiss.Index = faiss.IndexIDMap(faiss.IndexFlatL2(128))
        if len(sketches) * LANDMARKS > SMALL_INDEX:
            self.index = self._clustered_index() or self.index
        for number in range(0, len(sketches), 256):
            records = sketches.read(number, 256)
            owners = np.repeat(number + np.arange(len(records)), records["count"])
            self.index.add_with_ids(np.concatenate(list(map(descriptors_of, records))), owners)

    def _clustered_index(self) -> faiss.Index | None:
        frames = len(self.sketches)
        cells = round(math.sqrt(frames * LANDMARKS))
        chosen = np.linspace(0, frames - 1, min(frames, cells)).astype(int)
        sample = np.concatenate([descriptors_of(self.sketches[number]) for number in chosen])
        if len(sample) < cells:
            return None
        index = faiss.IndexIVFScalarQuantizer(
            faiss.IndexFlatL2(128), 128, cells, faiss.ScalarQuantizer.QT_4bit
        )
        index.cp.min_points_per_centroid, index.nprobe = 1, 4
        index.train(sample)
        return index

    def nearest(self, record: np.ndarray) -> tuple[float, int]:
        """The greatest similarity to any frame, from 0 to 1, and that frame's number."""
        if record["count"] < FEWEST_AGREEING or not self.index.ntotal:
            return 0.0, -1
        candidates = []
        for view in (record, mirrored(record)):
            distances, owners = self.index.search(descriptors_of(view), NEIGHBOURS)
            found = owners >= 0
            frames, places = np.unique(owners[found], return_inverse=True)
            votes = np.bincount(places, np.exp(-distances[found] / 0.05))
            candidates += [
                (votes[i], int(frames[i]), view) for i in np.argsort(-votes)[:CANDIDATES]
            ]
        candidates.sort(key=lambda candidate: -candidate[0])
        scores = [(similarity(view, self.sketches[n]), n) for _, n, view in candidates[:CANDIDATES]]
        return max(scores, default=(0.0, -1))


def similarity(first: np.ndarray, second: np.ndarray) -> float:
    """The correlation of two sketches' local structure, once they are aligned."""
    motion = _motion(first, second) if second["count"] else None
    if motion is None:
        motion = np.eye(2, 3)
    fixed = second["grey"].astype(np.float32)
    planes = np.dstack([first["grey"], first["grey"] > 0]).astype(np.float32)
    moved, seen = cv2.split(cv2.warpAffine(planes, motion, fixed.shape[::-1]))
    both = ((seen > 0.99) & (fixed > 0)).astype(np.float32)
    mine, theirs = (local_contrast(grey, both, 2, floor=0.5).ravel() for grey in (moved, fixed))
    correlation = mine @ theirs / (np.linalg.norm(mine) * np.linalg.norm(theirs) + 1e-6)
    # An enlarged part has no more detail than it had.
    overlap = both.sum() / max(1, np.linalg.det(motion[:, :2]))
    return max(0.0, float(correlation)) * min(1.0, math.sqrt(overlap / ENOUGH_OVERLAP))


def _motion(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    alike = descriptors_of(first) @ descriptors_of(second).T
    partners = alike.argmax(1)
    mutual = np.flatnonzero(alike.argmax(0)[partners] == np.arange(len(partners)))
    if len(mutual) < FEWEST_AGREEING:
        return None
    start, end = first["points"][mutual], second["points"][partners[mutual]]
    motion, agreeing = cv2.estimateAffinePartial2D(
        start.astype(np.float32), end.astype(np.float32), ransacReprojThreshold=1, maxIters=300
    )
    return motion if motion is not None and agreeing.sum() >= FEWEST_AGREEING else None
