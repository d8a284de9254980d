"""A z-buffer rasteriser: which surface each pixel sees, and where on it."""

from dataclasses import dataclass

import numba
import numpy as np

from surgsynth.data.images import Shape
from surgsynth.simulate.mesh import FOCAL, Surface, unit

NEAR, FAR = 0.4, 60.0


@dataclass(frozen=True)
class View:
    surface: np.ndarray
    depth: np.ndarray
    normal: np.ndarray
    uv: np.ndarray
    # Where each pixel's point will be in the next frame. It has no channels in a still.
    later: np.ndarray


class Mesh:
    """All surfaces' points in one array, so that they move together."""

    def __init__(self, surfaces: list[Surface]) -> None:
        self.grids = np.array([surface.points.shape[:2] for surface in surfaces])
        self.points, self.normals, self.uv = (
            np.concatenate([getattr(one, part).reshape(-1, size) for one in surfaces])
            for part, size in (("points", 3), ("normals", 3), ("uv", 2))
        )

    def view(
        self, shape: Shape, points: np.ndarray, turn: np.ndarray, later: np.ndarray | None = None
    ) -> View:
        """The points are as the camera sees them. The normals are still to `turn`."""
        width, height = shape
        corners = np.hstack([points, self.normals @ turn, self.uv, *[later] * (later is not None)])  # type: ignore[list-item]
        owner = np.zeros((height, width), np.int32)
        nearness = np.full((height, width), 1 / FAR, np.float32)
        values = np.zeros((height, width, corners.shape[1] - 3), np.float32)
        start = 0
        for number, (rows, columns) in enumerate(self.grids):
            grid = corners[start : start + rows * columns].reshape(rows, columns, -1)
            _draw_grid(grid, FOCAL * height, number, owner, nearness, values)
            start += rows * columns
        return View(owner, 1 / nearness, unit(values[..., :3]), values[..., 3:5], values[..., 5:])


def rasterise(surfaces: list[Surface], shape: Shape) -> View:
    mesh = Mesh(surfaces)
    return mesh.view(shape, mesh.points, np.eye(3))


def project(points: np.ndarray, shape: Shape) -> np.ndarray:
    """In pixels from the picture's top left corner."""
    scale = FOCAL * shape[1] / np.maximum(points[..., 2:], NEAR)
    return points[..., :2] * scale + np.array(shape, points.dtype) / 2


@numba.njit(cache=True, nogil=True)
def _draw_grid(
    grid: np.ndarray,
    focal: float,
    number: int,
    owner: np.ndarray,
    nearness: np.ndarray,
    values: np.ndarray,
) -> None:
    height, width = owner.shape
    for row in range(grid.shape[0] - 1):
        for column in range(grid.shape[1] - 1):
            for half in range(2):
                a, b = grid[row, column + 1], grid[row + 1, column]
                c = grid[row + half, column + half]
                if min(a[2], b[2], c[2]) < NEAR:
                    continue
                ax, ay = focal * a[0] / a[2] + width / 2, focal * a[1] / a[2] + height / 2
                bx, by = focal * b[0] / b[2] + width / 2, focal * b[1] / b[2] + height / 2
                cx, cy = focal * c[0] / c[2] + width / 2, focal * c[1] / c[2] + height / 2
                area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
                if abs(area) < 1e-9:
                    continue
                left, right = int(min(ax, bx, cx)), int(max(ax, bx, cx))
                top, bottom = int(min(ay, by, cy)), int(max(ay, by, cy))
                for y in range(max(top, 0), min(bottom + 1, height)):
                    for x in range(max(left, 0), min(right + 1, width)):
                        px, py = x + 0.5, y + 0.5
                        wa = ((bx - px) * (cy - py) - (cx - px) * (by - py)) / area
                        wb = ((cx - px) * (ay - py) - (ax - px) * (cy - py)) / area
                        wc = 1 - wa - wb
                        if min(wa, wb, wc) < -1e-7:
                            continue
                        # Weights over depth interpolate correctly under perspective.
                        wa, wb, wc = wa / a[2], wb / b[2], wc / c[2]
                        near = wa + wb + wc
                        if near > nearness[y, x]:
                            nearness[y, x], owner[y, x] = near, number
                            for k in range(values.shape[2]):
                                mixed = wa * a[3 + k] + wb * b[3 + k] + wc * c[3 + k]
                                values[y, x, k] = mixed / near
