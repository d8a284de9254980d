"""Instruments that reach in from trocars beside the camera."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from surgsynth.simulate.anatomy import Anatomy
from surgsynth.simulate.materials import Material, tool_material
from surgsynth.simulate.mesh import Surface, cross, curve, seen_at, tube, unit


@dataclass(frozen=True)
class Tool:
    """An instrument's own frame: `back` runs from the tip to the trocar."""

    rng: Generator
    tip: np.ndarray
    back: np.ndarray
    across: np.ndarray
    radius: float
    # The move that takes it out of the picture.
    way_out: np.ndarray

    def at(self, back: float, across: float = 0, aside: float = 0) -> np.ndarray:
        third = cross(self.back, self.across)
        return self.tip + back * self.back + across * self.across + aside * third

    def rod(self, stops: list[float], radii: list[float], material: Material) -> Surface:
        places = np.linspace(stops[0], stops[-1], 4 + int(3 * (stops[-1] - stops[0])))
        path = self.tip + places[:, None] * self.back
        return tube(path, np.interp(places, stops, radii) * self.radius, material, 18)

    def steel(self) -> Material:
        warmth = self.rng.uniform(0, 0.2)
        color = self.rng.uniform(0.28, 0.75) * np.array([1, 1 - warmth, 1 - 1.2 * warmth])
        return tool_material(color, 1, 1, self.rng.uniform(0, 0.1))

    def shaft(self, start: float, steel_share: float) -> Surface:
        dark = self.rng.uniform(0.1, 0.36) * np.array([1, 1, self.rng.uniform(1, 1.15)])
        material = (
            self.steel() if self.rng.random() < steel_share else tool_material(dark, 0.25, 0.2)
        )
        return self.rod([start, 14], [1, 1], material)

    def jaws(self, length: float, gape: float, material: Material, windows: bool) -> list[Surface]:
        surfaces = []
        for sign in (-1, 1):
            hinge, end = self.at(length, sign * 0.08), self.at(0, sign * (0.06 + gape))
            if windows:
                wide = cross(self.back, self.across) * self.radius * 0.85
                beyond = end - self.back * 0.35
                loop = [hinge + wide * 0.4, end + wide * 1.6, beyond + wide, beyond - wide]
                path = curve([*loop, end - wide * 1.6, hinge - wide * 0.4], 22)
                jaw = tube(path, 0.3 * self.radius, material, 8)
            else:
                path = curve([hinge, self.at(length / 2, sign * (0.1 + gape * 0.8)), end], 8)
                jaw = tube(path, np.linspace(0.6, 0.25, 8) * self.radius, material, 8)
            surfaces.append(replace(jaw, is_jaws=True, swing=sign))
        return surfaces


@dataclass(frozen=True)
class Instrument:
    kind: str
    tool: Tool
    surfaces: list[Surface]
    # Whether it is the grasper that has the gallbladder.
    holds: bool = False

    @cached_property
    def opening(self) -> np.ndarray:
        """How each of its points moves, as the ends of the jaws each move out by one."""
        moves = []
        for surface in self.surfaces:
            along = (surface.points.reshape(-1, 3) - self.tool.tip) @ self.tool.back
            moves.append(surface.swing * (1 - along / along.max())[:, None] * self.tool.across)
        return np.concatenate(moves)


def hook(tool: Tool) -> list[Surface]:
    u = tool.rng.uniform
    end = u(1.2, 2.5)
    ceramic = tool_material(u(0.8, 1.3) * np.array([1, 0.98, u(0.88, 1)]), 0.3, 0, u(0, 0.06))
    wire = curve([tool.at(0.5), tool.at(-0.1), tool.at(-0.1), tool.at(-0.05, 0.3)], 8)
    cone = tool.rod([0.3, 0.3 + (end - 0.3) * 0.45, end - 0.2, end], [0.25, 0.42, 0.95, 1], ceramic)
    working_end = (
        replace(part, is_jaws=True) for part in (tube(wire, 0.04, tool.steel(), 6), cone)
    )
    return [*working_end, tool.shaft(end, 0)]


def grasper(tool: Tool) -> list[Surface]:
    u, steel = tool.rng.uniform, tool.steel()
    length = u(1.2, 2)
    joint = tool.rod([length - 0.1, length + 0.3, length + 1.2], [0.75, 0.95, 0.95], steel)
    jaws = tool.jaws(length, 0.5 * u() ** 3, steel, windows=u() < 0.7)
    return [*jaws, joint, tool.shaft(length + 1.2, 0.5)]


def bipolar(tool: Tool) -> list[Surface]:
    u = tool.rng.uniform
    blue = tool_material(np.array([u(0.25, 0.45), u(0.42, 0.58), u(0.7, 0.9)]), 0.5, 0.2, 0.05)
    return [*tool.jaws(1.6, u(0.05, 0.35), blue, windows=u() < 0.4), tool.shaft(1.5, 0.8)]


def clip_applier(tool: Tool) -> list[Surface]:
    wide = replace(tool, radius=tool.radius * 1.6)
    collar = wide.rod([1.2, 2.2], [0.6, 1], wide.steel())
    return [*tool.jaws(1.4, 0.2, tool.steel(), windows=False), collar, wide.shaft(2.2, 0.7)]


def scissors(tool: Tool) -> list[Surface]:
    blades = tool.jaws(1.3, tool.rng.uniform(0, 0.3), tool.steel(), windows=False)
    return [*blades, tool.shaft(1.2, 0.3)]


def irrigator(tool: Tool) -> list[Surface]:
    return [tool.shaft(0, 0.8)]


WORKING_TOOLS: dict[Callable[[Tool], list[Surface]], float] = {
    hook: 0.52,
    grasper: 0.14,
    bipolar: 0.09,
    clip_applier: 0.11,
    scissors: 0.07,
    irrigator: 0.07,
}


def build_instruments(rng: Generator, anatomy: Anatomy, is_held: bool) -> list[Instrument]:
    u = rng.uniform
    instruments = []
    if u() < 0.88:
        build = list(WORKING_TOOLS)[rng.choice(len(WORKING_TOOLS), p=list(WORKING_TOOLS.values()))]
        tip = anatomy.neck + np.array([u(-0.3, 2), u(-1.6, 0.8), 0])
        tip = _in_front(anatomy, tip, u(0, 0.6))
        tool = _aim(rng, tip, rng.normal(0.35, 0.55), u(0.35, 0.85))
        instruments.append(Instrument(build.__name__, tool, build(tool)))
    if u() < 0.55 or is_held:
        tip = _in_front(anatomy, anatomy.grip, u(-0.1, 0.3))
        tool = _aim(rng, tip, np.pi + rng.normal(-0.1, 0.5), u(0.4, 0.95))
        instruments.append(Instrument("grasper", tool, grasper(tool), holds=True))
    if u() < 0.3:
        # It holds the far end of the gallbladder up, and often shows only as a shaft.
        tip = seen_at(u(-0.4, 0.5), u(-0.55, -0.25), anatomy.neck[2] * u(0.6, 1.3))
        tip = _in_front(anatomy, tip, 0.4)
        tool = _aim(rng, tip, rng.choice([0, np.pi]) + rng.normal(0, 0.25), u(0.6, 1))
        instruments.append(Instrument("grasper", tool, grasper(tool)))
    return instruments


def _in_front(anatomy: Anatomy, target: np.ndarray, clearance: float) -> np.ndarray:
    """The point on the line of sight to the target that just clears the tissue."""
    points = np.concatenate([surface.points.reshape(-1, 3) for surface in anatomy.surfaces])
    points = points[points[:, 2] > 2.5]
    offsets = np.abs(points[:, :2] / points[:, 2:] - target[:2] / target[2]).max(1)
    return target / target[2] * (points[offsets < 0.06, 2].min(initial=target[2]) - clearance)


def _aim(rng: Generator, tip: np.ndarray, bearing: float, nearness: float) -> Tool:
    """`nearness` is the shaft's depth one picture height from the tip, as a share of the tip's."""
    x, y = tip[:2] / seen_at(1, 1, tip[2])[:2]
    way = seen_at(x + np.cos(bearing), y + np.sin(bearing), tip[2] * nearness) - tip
    across = unit(cross(way, rng.normal(size=3)))
    return Tool(rng, tip, unit(way), across, rng.uniform(0.26, 0.4), 1.3 * way)
