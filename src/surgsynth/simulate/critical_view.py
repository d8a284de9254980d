"""What a surgeon must see before cutting: duct, artery, the triangle between them, and the plate.

Dissection uncovers them in that order, and ends with clips on the duct and the artery.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from surgsynth.simulate.materials import Material
from surgsynth.simulate.mesh import Surface, blob, cross, curve, sheet, slope, tube, unit

# How far dissection has come, from 0 to 1, when each appears.
DUCT, ARTERY, PLATE, TRIANGLE, CLIPS = 0.14, 0.3, 0.42, 0.52, 0.9
AWAY = np.array([0, 0, 1.0])


@dataclass(frozen=True)
class Bladder:
    # The middle line from the neck to the far end, and the radius at each of its points.
    path: np.ndarray
    radii: np.ndarray

    def rim(self, side: int, start: float, end: float, count: int = 16) -> np.ndarray:
        """A stretch of the outline, in centimetres from the neck. Side 1 is the picture's right."""
        along = slope(self.path)
        outline = self.path + side * self.radii[:, None] * unit(cross(self.path, along))
        lengths, wanted = np.linalg.norm(along, axis=1).cumsum(), np.linspace(start, end, count)
        return np.stack([np.interp(wanted, lengths, axis) for axis in outline.T], 1)


def build_pedicle(
    rng: Generator, materials: dict[str, Material], bladder: Bladder, from_behind: bool
) -> list[Surface]:
    u, progress, neck = rng.uniform, rng.random(), bladder.path[0]
    heading = u(0.9, 1.7) if from_behind else u(0.15, 1.3)
    down = np.array([np.cos(heading), np.sin(heading), 0])
    root = neck + down * u(1.1, 2.1) + AWAY * u(0.1, 0.7)
    course = curve([neck - down * 0.25, (neck + root) / 2 + rng.normal(0, 0.15, 3), root], 16)
    radii = u(0.24, 0.42) * np.interp(np.linspace(0, 1, 16), [0, 0.45, 1], [u(1.1, 1.7), 1, 1.1])
    is_bare = progress > DUCT
    duct = tube(course, radii * (1 if is_bare else 1.8), materials["duct" if is_bare else "veil"])
    surfaces = [duct.wrinkled(rng, 0.06, 1), *_stalk(rng, materials, root, down)]

    height = u(1.3, 2.6)
    rim, inward = bladder.rim(1, 0, height), np.array([down[1], -down[0], 0])
    foot = root + inward * u(0.4, 1.1) + AWAY * u(0.1, 0.5)
    vessel = curve([rim[-1] - AWAY * 0.3, (rim[-1] + foot) / 2 + rng.normal(0, 0.2, 3), foot], 16)
    fold = np.array([u(0.5, 1.4), 0, 1.2])
    upper = curve(
        [bladder.rim(1, 0, height + u(0.5, 2.5))[-1], foot + fold, foot + down + fold], 16
    )
    lower = curve([neck + AWAY * 0.3, root + AWAY * 0.2, root + down], 16)
    is_open = progress > TRIANGLE
    # The peritoneum over the triangle, which dissection pushes back.
    behind = AWAY * (0.9 if is_open else 0.25)
    web = sheet(lower + behind, upper + behind / 2, materials["connective" if is_bare else "veil"])
    surfaces.append(web.wrinkled(rng, 0.12, 1.6).wrinkled(rng, 0.05, 0.6))
    if progress > ARTERY:
        girth = u(0.11, 0.24) * np.linspace(u(0.8, 1.4), 1, 16)
        surfaces.append(tube(vessel, girth, materials["artery"], 10).wrinkled(rng, 0.05, 0.8))
    if is_open:
        end = rng.integers(8, 15)
        window = sheet(
            course[:end] + AWAY * 0.35, vessel[:end] + AWAY * 0.45, materials["triangle"]
        )
        surfaces.append(window.wrinkled(rng, 0.08, 0.9))
    if progress > PLATE:
        surfaces.append(_plate(rng, materials["plate"], bladder, -1 if from_behind else 1, height))
    # Torn peritoneum and fat, which hang between the gallbladder and the liver.
    for _ in range(rng.integers(1, 4)):
        edge = bladder.rim(-1 if from_behind and u() < 0.6 else 1, 0, u(0.5, 4))[-1]
        centre = edge + np.array([u(0, 0.9), u(0, 0.9), u(0.9, 1.4)])
        size = np.array([u(1.2, 2.8), u(0.7, 1.5), 0.5])
        flap = blob(centre, size, u(0.5, 1.8), materials[rng.choice(["connective", "veil"])], 20)
        surfaces.append(flap.wrinkled(rng, 0.2, 2).wrinkled(rng, 0.07, 0.7))
    for _ in range(rng.integers(0, 2)):
        start, end = rim[rng.integers(4, 16)] + AWAY * 0.3, root + inward * u(0, 1.6) + AWAY * 0.3
        strand = curve([start, (start + end) / 2 + rng.normal(0, 0.3, 3), end], 12)
        surfaces.append(tube(strand, u(0.04, 0.12), materials["connective"], 6))
    if progress > CLIPS:
        surfaces += _clips(rng, materials["clip"], course, radii.min())
        surfaces += _clips(rng, materials["clip"], vessel, 0.2)
    return surfaces


def _stalk(
    rng: Generator, materials: dict[str, Material], root: np.ndarray, down: np.ndarray
) -> list[Surface]:
    """The fatty ligament that duct and artery come out of."""
    u, turn = rng.uniform, np.arctan2(down[1], down[0])
    material = materials[rng.choice(["fat", "connective", "veil"])]
    length = u(1.8, 2.6)
    radii, centre = np.array([length, u(0.9, 1.8), 0.9]), root + down * (length - 0.5) + AWAY * 0.3
    stalk = blob(centre, radii, turn + rng.normal(0, 0.3), material)
    return [stalk.wrinkled(rng, 0.22, 2.2).wrinkled(rng, 0.06, 0.7)]


def _plate(
    rng: Generator, material: Material, bladder: Bladder, side: int, artery_height: float
) -> Surface:
    """The liver's bed, where the gallbladder has been lifted from it."""
    start = artery_height * rng.uniform(0.6, 1) if side > 0 else rng.uniform(0.4, 1.2)
    edge = bladder.rim(side, start, start + rng.uniform(1.5, 3.8))
    outward = side * unit(cross(edge, slope(edge)))
    widths = rng.uniform(0.7, 1.9) * np.interp(np.linspace(0, 1, 16), [0, 0.25, 1], [0.5, 1, 0.1])
    far = edge + outward * widths[:, None] + AWAY * 0.35
    return sheet(edge - outward * 0.3 + AWAY * 0.15, far, material, 10).wrinkled(rng, 0.08, 0.9)


def _clips(rng: Generator, steel: Material, course: np.ndarray, radius: float) -> list[Surface]:
    surfaces = []
    for place in rng.choice([4, 9, 11], rng.integers(1, 4), replace=False):
        across = unit(cross(course[place], course[place + 1] - course[place])) * (radius + 0.14)
        middle = course[place] - AWAY * radius
        bar = curve([middle - across, middle - AWAY * 0.3, middle + across], 6)
        surfaces.append(tube(bar, 0.055, steel, 6))
    return surfaces
