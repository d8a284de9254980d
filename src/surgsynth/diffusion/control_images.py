"""The pictures that a ControlNet is shown: edges, depth, or the image with its texture removed."""

from pathlib import Path

import cv2
import numpy as np

from surgsynth.data.arrays import RowFile
from surgsynth.data.images import IGNORE, as_bytes, resize, shape_of
from surgsynth.data.labelled import Scene
from surgsynth.data.store import FrameStore
from surgsynth.errors import UserError
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime


def flatten(image: np.ndarray) -> np.ndarray:
    """Keep outlines, shading and colour, and smooth texture away."""
    flat = cv2.medianBlur(image, 5)
    for _ in range(3):
        flat = cv2.bilateralFilter(flat, 7, 20, 4)
    return flat


def scene_control(kind: str, scene: Scene, image: np.ndarray) -> np.ndarray:
    """`image` is the scene as the model sees it: recoloured, and at the working size."""
    if kind == "flat":
        return flatten(image)
    plane = _scene_edges(scene) if kind == "edges" else _nearness(scene)
    return _as_rgb(resize(plane, shape_of(image)))


def frame_control(kind: str, image: np.ndarray) -> np.ndarray:
    flat = flatten(image)
    if kind == "flat":
        return flat
    return _as_rgb(_soften(_slope(flat.astype(np.float32)).max(2) / 12))


def make_frame_controls(frames: Path, kind: str, out: Path, runtime: Runtime) -> None:
    store, rows = FrameStore(frames / "train"), RowFile(out / "controls.bin")
    numbers = range(len(store))
    controls = in_threads(lambda n: frame_control(kind, store.image(n)), numbers, runtime.threads)
    for control in progress(controls, f"{kind} controls", len(store)):
        rows.append(control[None])


def _scene_edges(scene: Scene) -> np.ndarray:
    if scene.edges is not None:
        return scene.edges
    kernel = np.ones((3, 3), np.uint8)
    # Label + 1 wraps IGNORE to 0, so that an ignored area draws no outline of its own.
    highest = cv2.dilate(scene.mask + np.uint8(1), kernel).astype(np.int16) - 1
    edges = ((highest > cv2.erode(scene.mask, kernel)) & (scene.mask != IGNORE)).astype(np.float32)
    if scene.depth is not None:
        step = _slope(np.log(scene.depth + 0.01)) * min(scene.mask.shape) / 128
        edges = np.maximum(edges, 12 * (step - 0.02))
    return _soften(edges)


def _nearness(scene: Scene) -> np.ndarray:
    """Inverse depth from 0 to 1, as the depth ControlNet was trained on."""
    if scene.depth is None:
        raise UserError(f"Depth control needs a depth map, and the scene {scene.name} has none.")
    inverse = np.where(scene.depth > 0, 1 / (scene.depth + 0.01), 0).astype(np.float32)
    return (inverse - inverse.min()) / (np.ptp(inverse) + 1e-6)


def _slope(values: np.ndarray) -> np.ndarray:
    down, across = (cv2.Sobel(values, -1, dx, 1 - dx, scale=1 / 8) for dx in (0, 1))
    return cv2.magnitude(down, across)


def _soften(edges: np.ndarray) -> np.ndarray:
    return 1.3 * cv2.GaussianBlur(edges.clip(0, 1), (0, 0), max(0.7, min(edges.shape) / 400))


def _as_rgb(plane: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(as_bytes(plane), cv2.COLOR_GRAY2RGB)
