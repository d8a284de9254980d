"""What surfaces look like, and how that differs between patients."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

Color = np.ndarray
LIVERS = [(125, 55, 55), (150, 92, 80), (82, 58, 72), (172, 72, 84), (105, 50, 44)]
GALLBLADDERS = [(150, 162, 182), (232, 165, 172), (208, 178, 150), (165, 130, 165), (225, 200, 195)]
GALLBLADDERS += [(140, 160, 135), (205, 120, 130), (205, 160, 110), (165, 90, 110), (150, 70, 75)]
FATS = [(228, 165, 80), (232, 140, 100), (195, 155, 90), (230, 175, 130)]
FLESH = [(178, 72, 80), (205, 135, 125), (150, 85, 85), (215, 105, 115)]
BLOOD = np.array([128, 16, 26]) / 255


@dataclass(frozen=True)
class Material:
    label: str
    color: Color
    # Broad patches drift towards `tint`; `stain` covers a share of the surface in sharp spots.
    tint: Color
    stain: Color
    stain_share: float = 0
    blood_share: float = 0
    mottle: float = 0
    folds: float = 0
    streaks: float = 0
    lobules: float = 0
    vessels: float = 0
    grain: float = 0
    gloss: float = 1
    metal: float = 0

    def numbers(self) -> list[float]:
        return [*self.color, *self.tint, *self.stain, *list(vars(self).values())[4:]]


def _blend(rng: Generator, colors: list[tuple[int, int, int]]) -> Color:
    weights = rng.dirichlet(np.full(len(colors), 0.3))
    return weights @ np.array(colors) / 255 * rng.uniform(0.94, 1.06, 3)


def patient_materials(rng: Generator) -> dict[str, Material]:
    u = rng.uniform
    liver, bladder, fat, flesh = (_blend(rng, c) for c in (LIVERS, GALLBLADDERS, FATS, FLESH))
    bladder, liver = bladder * u(0.6, 1), liver * u(0.9, 1.4)
    pale = (flesh + np.array([0.92, 0.8, 0.78])) / 2
    bleeding = u() ** 2
    wall = Material("abdominal_wall", pale * 0.9, flesh, fat, u(0, 0.25), 0, 0.08, 0.2, 0.3)
    body = Material("gallbladder", bladder, _blend(rng, GALLBLADDERS), (fat + pale) / 2)
    body = replace(body, stain_share=u(0, 0.35), blood_share=0.15 * bleeding, mottle=u(0.02, 0.17))
    body = replace(body, folds=u(0.05, 0.4), streaks=u(0.3, 1.3), vessels=u(0.3, 0.9), grain=0.5)
    raw = Material("connective_tissue", flesh, pale, fat, u(0.1, 0.4), 0.1 + 0.4 * bleeding)
    raw = replace(raw, mottle=0.22, folds=0.45, streaks=1.3, lobules=0.6, vessels=0.6, grain=1)
    lobe = Material("liver", liver, liver * u(0.8, 1.2, 1) + u(0, 0.04, 3), (liver + pale) / 2)
    lobe = replace(lobe, stain_share=u(0, 0.03), blood_share=0.05 * bleeding, mottle=0.025)
    lump = Material("fat", fat, (fat + flesh) / 2, pale, u(0, 0.2), 0.2 * bleeding, 0.09, 0.25)
    gut = Material("gastrointestinal_tract", pale, flesh, fat, u(0, 0.2), 0.1 * bleeding, 0.05)
    cotton = np.array([0.9, 0.88, 0.9]) + (flesh - 0.85) * u() ** 2
    gauze = Material(
        "gauze", cotton, cotton * 0.9, flesh, 0.4 * u() ** 2, 0.2 * bleeding, 0.04, 0.2
    )
    cord = replace(raw, tint=flesh, stain_share=u(0, 0.2), mottle=0.12, folds=0.25, lobules=0)
    hollow, scorched = (liver + flesh) * u(0.25, 0.45), (liver + fat + pale) * u(0.2, 0.33)
    return {
        "gauze": replace(gauze, lobules=0.4, grain=1.5, gloss=0),
        "wall": replace(wall, vessels=0.8, grain=0.3),
        "liver": replace(lobe, folds=u(0.03, 0.1), grain=u(0.2, 0.7)),
        "gallbladder": body,
        # Dissected peritoneum and fat, which stay on the gallbladder's neck.
        "neck": replace(raw, label="gallbladder", color=(bladder + pale) / 2, tint=flesh),
        "ligament": replace(body, label="ligament", color=pale, tint=fat, streaks=1),
        "fat": replace(lump, lobules=u(0.3, 1), vessels=u(0.2, 0.7), grain=0.4),
        "duct": replace(cord, label="cystic_duct", color=(2 * pale + bladder) / 3),
        "artery": replace(cord, label="cystic_artery", color=(pale + flesh) / 2),
        "triangle": replace(raw, label="hepatocystic_triangle", color=hollow, tint=hollow * 0.7),
        "plate": replace(raw, label="cystic_plate", color=scorched, tint=liver, stain=pale),
        "clip": replace(tool_material(np.full(3, 0.7), 1, 1), label="clip"),
        # Peritoneum that has not been opened.
        "veil": replace(body, label="connective_tissue", color=(pale + fat) / 2, tint=bladder),
        "connective": raw,
        "gut": replace(gut, folds=0.12, streaks=0.3, vessels=0.8, grain=0.3),
    }


def tool_material(color: Color, gloss: float, metal: float, soiling: float = 0) -> Material:
    return Material(
        "tool", color, color * 0.9, color, 0, soiling, 0.02, 0.03, gloss=gloss, metal=metal
    )
