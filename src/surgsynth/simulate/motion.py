"""How a scene moves: the camera drifts, tissue breathes, and instruments come, work and go."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from surgsynth.simulate.instruments import Instrument
from surgsynth.simulate.stage import Pose, Stage

# An instrument's round: how far out it is, how open, and how hard it pulls, at each share of it.
TIMES = (0, 0.16, 0.23, 0.3, 0.45, 0.62, 0.72, 0.78, 0.94, 1)
OUT = (1, 0, 0, 0, 0, 0, 0, 0, 1, 1)
OPEN = (0, 0.3, 1, 0, 0, 0, 0, 1, 0, 0)
PULL = (0, 0, 0, 0, 1, 0.6, 0, 0, 0, 0)
# How far from the grip the tissue follows it, in centimetres.
REACH = 2.8


@dataclass(frozen=True)
class Sway:
    """Slow wandering, of about this size along each axis."""

    sizes: np.ndarray
    rates: np.ndarray
    phases: np.ndarray

    @classmethod
    def draw(cls, rng: Generator, sizes: list[float], seconds: float) -> "Sway":
        shape = len(sizes), 2
        rates = 2 * np.pi / (seconds * rng.uniform(0.6, 1.6, shape))
        return cls(np.array(sizes), rates, rng.uniform(0, 2 * np.pi, shape))

    def at(self, time: float) -> np.ndarray:
        return self.sizes * np.sin(self.rates * time + self.phases).mean(1)


class Script:
    """What one instrument does."""

    def __init__(self, instrument: Instrument, rng: Generator) -> None:
        self.instrument, self.seconds, self.phase = instrument, rng.uniform(7, 11), rng.random()
        tool, size = instrument.tool, 0.1 if instrument.holds else 0.6
        self.sway = Sway.draw(rng, [size, size, size / 4], 3)
        self.tug = (tool.back + 0.4 * tool.across) * rng.uniform(0.5, 1.1) * instrument.holds

    def _follow(self, values: tuple[float, ...], time: float) -> float:
        place = np.interp((time / self.seconds + self.phase) % 1, TIMES, range(len(TIMES)))
        eased = place // 1 + (1 - np.cos(np.pi * (place % 1))) / 2
        return float(np.interp(eased, range(len(values)), values))

    def pull(self, time: float) -> np.ndarray:
        return self._follow(PULL, time) * self.tug

    def shift(self, time: float) -> np.ndarray:
        tool = self.instrument.tool
        return self._follow(OUT, time) * tool.way_out + self.sway.at(time) + self.pull(time)

    def gape(self, time: float) -> float:
        return 0.4 * self._follow(OPEN, time)


class Motion:
    def __init__(self, stage: Stage, rng: Generator) -> None:
        self.stage, self.scripts = stage, [Script(one, rng) for one in stage.instruments]
        self.drift, self.turn = Sway.draw(rng, [0.5, 0.3, 1], 9), Sway.draw(rng, [0.05] * 3, 8)
        self.breath = np.array([rng.normal(0, 0.05), 0.16, -0.08]) * rng.uniform(0.6, 1.4)
        self.breathing = rng.uniform(1.2, 1.8), rng.uniform(0, 2 * np.pi)
        tissue = stage.mesh.points[: stage.starts[0]]
        distances = np.linalg.norm(tissue - stage.anatomy.grip, axis=1, keepdims=True)
        self.following = np.exp(-((distances / REACH) ** 2))
        # The liver lies on the diaphragm, and moves most.
        self.heaving = ((tissue[:, 2:] - stage.anatomy.neck[2] + 2) / 5).clip(0.2, 1)

    def at(self, time: float) -> Pose:
        stage, (rate, phase) = self.stage, self.breathing
        points, tips = stage.mesh.points.copy(), []
        pull = sum((script.pull(time) for script in self.scripts), np.zeros(3))
        breath = self.breath * np.sin(rate * time + phase)
        points[: stage.starts[0]] += self.following * pull + self.heaving * breath
        for script, start, end in zip(self.scripts, stage.starts, stage.starts[1:], strict=False):
            shift = script.shift(time)
            points[start:end] += shift + script.gape(time) * script.instrument.opening
            tips.append(script.instrument.tool.tip + shift)
        turn, eye = (
            stage.turn @ Rotation.from_rotvec(self.turn.at(time)).as_matrix(),
            self.drift.at(time),
        )
        return Pose((points - eye) @ turn, (np.reshape(tips, (-1, 3)) - eye) @ turn, turn)
