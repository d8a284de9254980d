"""A trained labeller: backbone, head and snapping. The large networks load only when needed."""

from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from surgsynth.data.images import fit, read_rgb
from surgsynth.device import Compute, choose_compute
from surgsynth.runtime import Runtime
from surgsynth.segment.backbone import Backbone
from surgsynth.segment.bank import Bank, key_of
from surgsynth.segment.head import Head
from surgsynth.segment.info import BACKBONE, SNAP, WEIGHTS, SegmenterInfo
from surgsynth.segment.label_space import membership
from surgsynth.segment.snap import Snapper

# Under a half, so that SAM moves only outlines that the head is unsure of.
SNAP_WEIGHT = 0.4


@torch.no_grad()
def head_probabilities(head: Head, tokens: Tensor, compute: Compute) -> np.ndarray:
    with compute.autocast():
        return head(compute.send(tokens[None]))[0].softmax(0).cpu().numpy()


def snapped(
    probabilities: np.ndarray, groups: np.ndarray, snapper: Snapper, edges: Tensor, weight: float
) -> np.ndarray:
    """Moves that share of the probability to SAM's objects. Odds within a group stay."""
    before = np.einsum("gc,chw->ghw", groups, probabilities)
    objects, touched = snapper.snap(edges, before.argmax(0).astype(np.uint8))
    wanted = objects == np.arange(len(groups))[:, None, None]
    after = before + np.float32(weight) * touched * (wanted - before)
    return probabilities * (after / (before + 1e-20))[groups.argmax(0)]


class Labeller:
    def __init__(self, folder: Path, runtime: Runtime, merges: bool = True) -> None:
        """Unless it `merges` them into the study's, it answers with its head's own classes."""
        self.folder, self.info = folder, SegmenterInfo.read(folder)
        self.compute, weights = choose_compute(runtime), load_file(folder / WEIGHTS)
        self.head = Head(weights["moments"], len(self.info.counts_as))
        self.head.load_state_dict(weights)
        self.compute.trainable(self.head).eval()
        self.groups = membership(self.info.objects, len(self.info.counts_as))
        counts_as = self.info.counts_as if merges else list(range(len(self.info.counts_as)))
        self.outputs = np.eye(max(counts_as) + 1, dtype=np.float32)[:, counts_as]

    def _source(self, part: str, name: str) -> str:
        """A delivered model holds its own copy."""
        return str(self.folder / part) if (self.folder / part).is_dir() else name

    @cached_property
    def backbone(self) -> Backbone:
        return Backbone(self._source(BACKBONE, self.info.encoder), self.compute)

    @cached_property
    def snapper(self) -> Snapper | None:
        name = self.info.snap
        return Snapper(self._source(SNAP, name), self.compute) if name else None

    def __call__(self, images: np.ndarray) -> np.ndarray:
        edges = self.snapper.embed(images) if self.snapper else [None] * len(images)
        return np.stack(list(map(self._probabilities, self.backbone(images).cpu(), edges)))

    def read_file(self, file: Path, bank: Bank) -> np.ndarray:
        if (key := key_of(file)) not in bank:
            return self(fit(read_rgb(file), self.info.size)[None])[0]
        edges = bank.read(key, "edges") if self.snapper else None
        return self._probabilities(bank.read(key, "tokens"), edges)

    def _probabilities(self, tokens: Tensor, edges: Tensor | None) -> np.ndarray:
        probabilities = head_probabilities(self.head, tokens, self.compute)
        if self.snapper and edges is not None:
            doubled = np.stack([cv2.resize(plane, None, fx=2, fy=2) for plane in probabilities])
            probabilities = snapped(doubled, self.groups, self.snapper, edges, SNAP_WEIGHT)
        return np.einsum("oc,chw->ohw", self.outputs, probabilities)
