"""The organs around a gallbladder that is held up for dissection, seen from near or far."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surgsynth.simulate.materials import Material
from surgsynth.simulate.mesh import Surface, about_z, blob, curve, seen_at, sheet, tube, unit

OVERVIEW_SHARE, GAUZE_SHARE = 0.15, 0.18


@dataclass(frozen=True)
class Anatomy:
    surfaces: list[Surface]
    # Where instruments go: to dissect, and to hold.
    neck: np.ndarray
    grip: np.ndarray


def build_anatomy(rng: Generator, materials: dict[str, Material]) -> Anatomy:
    u = rng.uniform
    overview = u() < OVERVIEW_SHARE
    distance = u(9, 13) if overview else u(4.5, 8.5)
    neck = seen_at(u(-0.3, 0.2), u(-0.12, 0.3), distance)
    lean = rng.normal(-0.45, 0.5)
    up = np.array([np.sin(lean), -np.cos(lean), u(-0.1, 0.4)])
    girth = u(1.2, 2.1)
    bladder, grip = _gallbladder(rng, materials, neck, up, girth)
    surfaces = [
        _wall(rng, materials["wall"], distance),
        *_liver(rng, materials["liver"], neck, up, overview),
        *bladder,
        *_pedicle(rng, materials, neck, up),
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
) -> tuple[list[Surface], np.ndarray]:
    u = rng.uniform
    side = np.array([up[1], -up[0], 0])
    length = u(5.5, 9)
    pouch = neck + up * 1.2 + side * u(0, 1.8) + [0, 0, u(-0.3, 0.4)]
    fundus = neck + up * length + side * u(-2, 1) + [0, 0, 0.8]
    path = curve([neck, pouch, neck + up * length * 0.6 + [0, 0, 0.6], fundus], 44)
    t = np.linspace(0, 1, len(path))
    # From a blunt pouch to a neck that traction has drawn out.
    swell = 1 - (1 - np.minimum(t / u(0.25, 0.7), 1)) ** 2
    radii = (0.3 + (girth - 0.3) * swell ** u(0.5, 1)) * np.sqrt(1 - np.maximum(t * 5 - 4, 0) ** 2)
    body = tube(path, radii, materials["gallbladder"], 40)
    surfaces = [body.wrinkled(rng, u(0.08, 0.25), 3.5).wrinkled(rng, u(0.01, 0.06), 1)]
    for _ in range(rng.integers(0, 7)):
        ring = rng.integers(0, 18)
        outward = unit(side * u(-1.5, 1.5) + [0, 0, -u(0.2, 1)] - up * u(0, 0.6))
        size = np.array([u(0.5, 1.3), u(0.25, 0.6), 0.3])
        turn = np.arctan2(up[1], up[0]) + rng.normal(0, 0.5)
        shred = blob(path[ring] + outward * radii[ring] * 0.85, size, turn, materials["neck"], 16)
        surfaces.append(shred.wrinkled(rng, 0.12, 0.9))
    held = rng.integers(8, 22)
    return surfaces, path[held] + unit(side + np.array([0, 0, -u(0.3, 1.2)])) * radii[held]


def _pedicle(
    rng: Generator, materials: dict[str, Material], neck: np.ndarray, up: np.ndarray
) -> list[Surface]:
    """The cystic duct and artery, in the connective tissue that dissection clears."""
    u = rng.uniform
    root = neck + about_z(rng.normal(-0.3, 0.35)) @ -up * u(2.2, 3.5) + [0, 0, u(0.5, 1.5)]
    down = unit(root - neck)
    inner = np.array([down[1], -down[0], 0])
    turn = np.arctan2(down[1], down[0])
    bend = (neck + root) / 2 + rng.normal(0, 0.3, 3)
    duct = tube(curve([neck + up * 0.2, bend, root], 18), u(0.22, 0.5), materials["duct"])
    surfaces = [duct.wrinkled(rng, 0.06, 1)]
    raw = materials["connective"]
    for _ in range(rng.integers(0, 5)):
        start = neck + up * u(0, 1.8) + inner * u(0.3, 1.3) + [0, 0, u(0.4, 1)]
        end = root + inner * u(0, 1.6) + [0, 0, u(0, 0.5)]
        strand = curve([start, (start + end) / 2 + rng.normal(0, 0.3, 3), end], 14)
        surfaces.append(tube(strand, u(0.06, 0.2), raw, 8).wrinkled(rng, 0.05, 0.8))
    cleared = u(0.3, 1.8)
    centre = neck + down * u(0, 1.2) + inner * u(0.3, 1.2) + [0, 0, 0.7 + cleared]
    bed = blob(centre, np.array([u(1.8, 3.4), u(0.7, 1.7), 0.8]), turn + rng.normal(0, 0.4), raw)
    fatty = materials["fat"] if u() < 0.4 else raw
    stalk = blob(root + down * 1.2 + [0, 0, 0.6], np.array([2.6, u(0.9, 2), 1]), turn, fatty)
    return surfaces + [s.wrinkled(rng, 0.25, 2.2).wrinkled(rng, 0.08, 0.7) for s in (bed, stalk)]


def _floor(rng: Generator, materials: dict[str, Material], neck: np.ndarray) -> list[Surface]:
    """Omentum and duodenum, below the liver."""
    u = rng.uniform
    level = u(4, 6.5)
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
    u = rng.uniform
    centre = neck + np.array([rng.choice([-1, -1, 1]) * u(2, 4), u(0, 2.5), u(0, 1.5)])
    wads = (
        blob(centre + rng.normal(0, 0.6, 3), u(0.7, 1.5, 3), u(0, np.pi), material, 20)
        for _ in range(3)
    )
    return [wad.wrinkled(rng, 0.25, 2) for wad in wads]


def _ligament(rng: Generator, material: Material, neck: np.ndarray) -> Surface:
    u = rng.uniform
    foot = neck + np.array([u(3, 7), u(-2, 0), u(0, 1.5)])
    free = curve([foot, foot + np.array([0.3, -4, -1]), foot + np.array([u(0, 4), -9, -3])], 24)
    fixed = curve([foot + np.array([0.8, 0, 3]), foot + np.array([u(3, 8), -12, 6])], 24)
    return sheet(free, fixed, material).wrinkled(rng, 0.25, 3)
