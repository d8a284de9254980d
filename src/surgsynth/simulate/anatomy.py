"""The organs around a gallbladder that is held up for dissection, seen from near or far."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surgsynth.simulate.critical_view import Bladder, build_pedicle
from surgsynth.simulate.materials import Material
from surgsynth.simulate.mesh import Surface, blob, curve, seen_at, sheet, tube, unit

OVERVIEW_SHARE, BEHIND_SHARE, GAUZE_SHARE = 0.1, 0.25, 0.25


@dataclass(frozen=True)
class Anatomy:
    surfaces: list[Surface]
    # Where instruments go: to dissect, and to hold.
    neck: np.ndarray
    grip: np.ndarray


def build_anatomy(rng: Generator, materials: dict[str, Material]) -> Anatomy:
    u = rng.uniform
    overview = u() < OVERVIEW_SHARE
    distance = u(8.5, 12) if overview else u(4.3, 8)
    # To see the back of the triangle, the neck is pulled up and to the right.
    from_behind = u() < BEHIND_SHARE
    x, lean = (
        (u(-0.05, 0.35), rng.normal(-1, 0.3))
        if from_behind
        else (u(-0.3, 0.15), rng.normal(-0.2, 0.35))
    )
    neck = seen_at(x, u(-0.15, 0.1) if from_behind else u(0, 0.28), distance)
    up = np.array([np.sin(lean), -np.cos(lean), u(-0.1, 0.4)])
    bladder, line, grip = _gallbladder(rng, materials, neck, up, u(1.1, 2.1))
    surfaces = [
        _wall(rng, materials["wall"], distance),
        *_liver(rng, materials["liver"], neck, up, overview),
        *bladder,
        *build_pedicle(rng, materials, line, from_behind),
        *_floor(rng, materials, neck),
    ]
    if u() < GAUZE_SHARE:
        surfaces += _gauze(rng, materials["gauze"], neck)
    if overview:
        surfaces.append(_ligament(rng, materials["ligament"], neck))
    return Anatomy(surfaces, neck, grip)


def _wall(rng: Generator, material: Material, distance: float) -> Surface:
    far = distance + 11
    arch = curve([seen_at(-2.6, 0, far - 6), seen_at(0, 0, far + 7), seen_at(2.6, 0, far - 6)], 30)
    drop = np.array([0, 1.8 * far, 0])
    wall = sheet(arch - drop, arch + drop, material, 30).wrinkled(rng, 0.5, 9)
    # Far away, patterns at their usual size would be finer than a pixel.
    return replace(wall, uv=wall.uv / 4)


def _liver(
    rng: Generator, material: Material, neck: np.ndarray, up: np.ndarray, overview: bool
) -> list[Surface]:
    u = rng.uniform
    height = u(3.5, 5.5) if overview else u(5.5, 8)
    lobes = [
        (neck + up * 1.5 + [u(-1, 1), 0, u(4.6, 5.6)], [u(8, 11), height, 2.6]),
        (neck + np.array([u(3.8, 6), u(-2.8, -0.3), u(0.5, 3.5)]), [u(3, 4.5), u(2.4, 3.8), 2.4]),
        (neck + np.array([-u(4, 7), u(-2, 2), u(2.8, 4)]), [u(3.5, 5), u(2.5, 4), 2]),
        (neck + np.array([u(-3.5, 0), u(1.5, 3), u(3, 4)]), [u(2.5, 4), u(1.2, 2), 1.6]),
    ]
    return [
        blob(centre, np.array(radii), u(-0.4, 0.4), material, 36).wrinkled(rng, 0.3, 7)
        for centre, radii in lobes
    ]


def _gallbladder(
    rng: Generator, materials: dict[str, Material], neck: np.ndarray, up: np.ndarray, girth: float
) -> tuple[list[Surface], Bladder, np.ndarray]:
    u = rng.uniform
    side = np.array([up[1], -up[0], 0])
    length = u(5.5, 9)
    pouch = neck + up * u(0.3, 1.2) + side * u(0, 2.6) + [0, 0, u(-0.3, 0.4)]
    fundus = neck + up * length + side * u(-2, 1) + [0, 0, 0.8]
    path = curve([neck, pouch, neck + up * length * 0.6 + [0, 0, 0.6], fundus], 44)
    t = np.linspace(0, 1, len(path))
    # From a blunt pouch to a neck that traction has drawn out.
    swell = 1 - (1 - np.minimum(t / u(0.2, 0.6), 1)) ** 2
    radii = (0.3 + (girth - 0.3) * swell ** u(0.5, 1)) * np.sqrt(1 - np.maximum(t * 5 - 4, 0) ** 2)
    body = tube(path, radii, materials["gallbladder"], 40)
    surfaces = [body.wrinkled(rng, u(0.08, 0.25), 3.5).wrinkled(rng, u(0.01, 0.06), 1)]
    for _ in range(rng.integers(0, 5)):
        ring = rng.integers(3, 18)
        outward = unit(side * u(-0.5, 1.5) + [0, 0, -u(0.2, 1)] - up * u(0, 0.6))
        size = np.array([u(0.5, 1.3), u(0.25, 0.6), 0.3])
        turn = np.arctan2(up[1], up[0]) + rng.normal(0, 0.5)
        shred = blob(path[ring] + outward * radii[ring] * 0.85, size, turn, materials["neck"], 16)
        surfaces.append(shred.wrinkled(rng, 0.12, 0.9))
    held = rng.integers(8, 22)
    grip = path[held] + unit(side + np.array([0, 0, -u(0.3, 1.2)])) * radii[held]
    return surfaces, Bladder(path, radii), grip


def _floor(rng: Generator, materials: dict[str, Material], neck: np.ndarray) -> list[Surface]:
    """Omentum and duodenum, below the liver."""
    u = rng.uniform
    level = u(3.2, 6)
    base = blob(neck + np.array([0, level + 4, 4]), np.array([17, 5.5, 4]), 0, materials["fat"], 44)
    surfaces = [base.wrinkled(rng, 0.5, 4)]
    for _ in range(rng.integers(1, 5)):
        centre = neck + np.array([u(-5, 6), level + u(-0.8, 0.5), u(0.3, 2.5)])
        radii = np.array([u(2, 4.5), u(1.3, 2.4), 1.6])
        if u() < 0.4:
            surfaces.append(
                blob(centre, radii, u(-0.5, 0.5), materials["gut"]).wrinkled(rng, 0.2, 4)
            )
        else:
            fat = replace(materials["fat"], color=materials["fat"].color * u(0.9, 1.05, 3))
            lump = blob(centre, radii, u(-0.5, 0.5), fat, 36)
            surfaces.append(lump.wrinkled(rng, 0.35, 3).wrinkled(rng, 0.08, 1))
    return surfaces


def _gauze(rng: Generator, material: Material, neck: np.ndarray) -> list[Surface]:
    """It is often pushed against the gallbladder, and then is as large and as pale as that."""
    u = rng.uniform
    centre = neck + np.array([rng.choice([-1, -1, 1]) * u(1.8, 3.8), u(-1, 2), u(-0.8, 1.2)])
    wads = (
        blob(centre + rng.normal(0, 0.6, 3), u(0.6, 1.4, 3), u(0, np.pi), material, 20)
        for _ in range(rng.integers(2, 5))
    )
    return [wad.wrinkled(rng, 0.25, 2).wrinkled(rng, 0.06, 0.7) for wad in wads]


def _ligament(rng: Generator, material: Material, neck: np.ndarray) -> Surface:
    u = rng.uniform
    foot = neck + np.array([u(3, 7), u(-2, 0), u(0, 1.5)])
    free = curve([foot, foot + np.array([0.3, -4, -1]), foot + np.array([u(0, 4), -9, -3])], 24)
    fixed = curve([foot + np.array([0.8, 0, 3]), foot + np.array([u(3, 8), -12, 6])], 24)
    return sheet(free, fixed, material).wrinkled(rng, 0.25, 3)
