"""Surfaces as grids of points, in centimetres. The camera looks along z, and y points down."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surgsynth.simulate.materials import Material

FOCAL = 1.15  # in picture heights
NEXT, LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


@dataclass(frozen=True)
class Surface:
    points: np.ndarray
    uv: np.ndarray
    material: Material
    # Of an instrument: whether this is its working end, and to which side that swings open.
    is_jaws: bool = False
    swing: int = 0

    @property
    def normals(self) -> np.ndarray:
        along, across = slope(self.points), slope(self.points.swapaxes(0, 1)).swapaxes(0, 1)
        return unit(cross(along, across))

    def wrinkled(self, rng: Generator, height: float, wavelength: float) -> "Surface":
        """Displace by a few random waves in space, so that closed surfaces stay closed."""
        lengths = wavelength * rng.uniform(0.4, 1.6, (10, 1))
        waves = (unit(rng.normal(size=(10, 3))) * 2 * np.pi / lengths).astype(np.float32)
        phases = self.points.astype(np.float32) @ waves.T + rng.random(10, np.float32) * 6.3
        push = unit(rng.normal(size=(10, 3))) * lengths / wavelength * height / 2
        return replace(self, points=self.points + np.sin(phases) @ push)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None] + 1e-9)


# On such small arrays, numpy's own `cross` and `gradient` spend most of their time on arguments.
def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a.take(NEXT, -1) * b.take(LAST, -1) - a.take(LAST, -1) * b.take(NEXT, -1)


def slope(points: np.ndarray) -> np.ndarray:
    steps = points[1:2] - points[:1], (points[2:] - points[:-2]) / 2, points[-1:] - points[-2:-1]
    return np.concatenate(steps)


def seen_at(x: float, y: float, depth: float) -> np.ndarray:
    """The point that appears x and y picture heights from the picture's centre."""
    return np.array([x / FOCAL, y / FOCAL, 1]) * depth


def curve(controls: list[np.ndarray], count: int) -> np.ndarray:
    """A Bezier curve."""
    t = np.linspace(0, 1, count)[:, None, None]
    points = np.broadcast_to(np.array(controls), (count, len(controls), 3))
    while points.shape[1] > 1:
        points = (1 - t) * points[:, :-1] + t * points[:, 1:]
    return points[:, 0]


def tube(
    path: np.ndarray, radii: np.ndarray | float, material: Material, sides: int = 14
) -> Surface:
    """A tube with closed ends, whose seam faces away from the camera."""
    radius = np.concatenate([[0], np.broadcast_to(radii, len(path)), [0]])
    tangent = unit(slope(path))[[0, *range(len(path)), -1]]
    path = np.concatenate([path[:1], path, path[-1:]])
    side = unit(cross(tangent, path))
    back = cross(side, tangent)
    angle = np.linspace(0, 2 * np.pi, sides + 1)[None, :, None]
    ring = np.cos(angle) * back[:, None] + np.sin(angle) * side[:, None]
    length = np.cumsum(np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1))
    around = (angle[..., 0] - np.pi) * (radius[:, None] + radius.max()) / 2
    uv = np.stack(np.broadcast_arrays(length[:, None], around), -1)
    return Surface(path[:, None] + radius[:, None, None] * ring, uv, material)


def blob(
    centre: np.ndarray, radii: np.ndarray, turn: float, material: Material, rows: int = 30
) -> Surface:
    """An ellipsoid, turned about the line of sight."""
    polar, around = np.meshgrid(
        np.linspace(0.001, np.pi - 0.001, rows),
        np.linspace(-np.pi, np.pi, 3 * rows // 2),
        indexing="ij",
    )
    sphere = [np.cos(polar), np.sin(polar) * np.sin(around), -np.sin(polar) * np.cos(around)]
    local = np.stack(sphere, -1) * radii
    uv = np.stack([(polar - np.pi / 2) * radii[0], around * np.sin(polar) * radii[1]], -1)
    return Surface(centre + local @ about_z(turn).T, uv, material)


def sheet(edge: np.ndarray, other_edge: np.ndarray, material: Material, rows: int = 20) -> Surface:
    t = np.linspace(0, 1, rows)[:, None, None]
    points = (1 - t) * edge + t * other_edge
    steps = [np.linalg.norm(np.gradient(points, axis=axis), axis=-1) for axis in (0, 1)]
    return Surface(points, np.stack([steps[0].cumsum(0), steps[1].cumsum(1)], -1), material)


def about_z(angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
