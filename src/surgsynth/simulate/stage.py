"""One patient in one pose, and the pictures and labels that are taken of it."""

from dataclasses import dataclass, replace

import numpy as np

from surgsynth.data.images import Shape
from surgsynth.data.instances import Instances, Note
from surgsynth.data.labelled import Scene
from surgsynth.seeding import rng_for
from surgsynth.simulate.anatomy import build_anatomy
from surgsynth.simulate.camera import Camera
from surgsynth.simulate.classes import CLASSES
from surgsynth.simulate.instruments import build_instruments
from surgsynth.simulate.materials import patient_materials
from surgsynth.simulate.mesh import about_z
from surgsynth.simulate.phantom import CAST, as_video, lifelike
from surgsynth.simulate.raster import FAR, Mesh, View, project
from surgsynth.simulate.shading import shade

# A tip may lie this far behind the surface that shows, which is then the instrument's own.
TIP_DEPTH = 0.45


@dataclass(frozen=True)
class Pose:
    """The mesh's points and the instruments' tips, as the camera sees them."""

    points: np.ndarray
    tips: np.ndarray
    turn: np.ndarray


class Stage:
    def __init__(
        self, name: str, seed: int, phantom_patient: int | None = None, is_held: bool = False
    ) -> None:
        """With `is_held`, a grasper is sure to have the gallbladder."""
        self.is_phantom, self.light_seed = phantom_patient is not None, (seed, "light", name)
        patient = rng_for(seed, "patient", phantom_patient if self.is_phantom else name)
        materials, self.camera = patient_materials(patient), Camera.draw(patient)
        if self.is_phantom:
            materials = lifelike(materials, patient)
            self.camera = replace(self.camera, balance=self.camera.balance * CAST)
        rng = rng_for(seed, "pose", name)
        self.anatomy = build_anatomy(rng, materials)
        self.instruments = build_instruments(rng, self.anatomy, is_held)
        self.turn = about_z(rng.normal(0, 0.2)).T
        groups = [self.anatomy.surfaces, *(one.surfaces for one in self.instruments)]
        surfaces = [surface for group in groups for surface in group]
        self.mesh, self.materials = Mesh(surfaces), [surface.material for surface in surfaces]
        # Where each instrument's points begin in the mesh, and where the last one's end.
        self.starts = np.cumsum([sum(one.points.size // 3 for one in group) for group in groups])
        self.labels = np.array([CLASSES[one.label] for one in self.materials], np.uint8)
        self.numbers = np.repeat(np.arange(len(groups), dtype=np.uint8), list(map(len, groups)))
        self.parts = np.array([1 + one.is_jaws for one in surfaces], np.uint8) * (self.numbers > 0)

    @property
    def at_rest(self) -> Pose:
        tips = np.reshape([one.tool.tip for one in self.instruments], (-1, 3))
        return Pose(self.mesh.points @ self.turn, tips @ self.turn, self.turn)

    def shoot(self, name: str, view: View, pose: Pose) -> Scene:
        """Every picture draws the same patterns and the same light."""
        rng = rng_for(*self.light_seed)
        light = shade(view, self.materials, rng, detail=float(self.is_phantom))
        image, inside = self.camera.record(light, rng)
        mask, numbers, parts = (
            table[view.surface] * inside for table in (self.labels, self.numbers, self.parts)
        )
        depth = np.where(inside, view.depth / FAR, 1)
        instances = Instances(numbers, parts, self._notes(numbers, depth * FAR, pose))
        image = as_video(image, rng) if self.is_phantom else image
        return Scene(name, image, mask, depth, instances=instances)

    def _notes(self, numbers: np.ndarray, depth: np.ndarray, pose: Pose) -> list[Note]:
        notes, shape = [], (numbers.shape[1], numbers.shape[0])
        for number in np.flatnonzero(np.bincount(numbers.ravel()))[1:].tolist():
            point = pose.tips[number - 1]
            x, y = project(point, shape).round(2).tolist()
            is_seen = _is_within(x, y, shape) and point[2] - TIP_DEPTH < depth[int(y), int(x)] < FAR
            kind = self.instruments[number - 1].kind
            notes.append(Note(id=number, kind=kind, tip=(x, y), tip_visible=bool(is_seen)))
        return notes


def _is_within(x: float, y: float, shape: Shape) -> bool:
    return 0 <= x < shape[0] and 0 <= y < shape[1]
