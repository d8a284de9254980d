from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import CPU, SHAPE, images_in

from surgsynth.simulate.classes import CLASSES
from surgsynth.simulate.materials import tool_material
from surgsynth.simulate.mesh import FOCAL, blob
from surgsynth.simulate.raster import FAR, rasterise
from surgsynth.simulate.render import render_scene, simulate_scenes

GREY = tool_material(np.full(3, 0.5), 0, 0)


@pytest.fixture(scope="module")
def many():
    return [render_scene(str(number), (224, 128), 0) for number in range(60)]


def test_a_sphere_has_its_exact_outline_depth_and_normals():
    centre, radius = np.array([0.5, -0.3, 8]), 2
    wall = blob(np.array([0, 0, 30]), np.array([60, 60, 1]), 0, GREY)
    view = rasterise([wall, blob(centre, np.full(3, radius), 0.3, GREY, rows=80)], (200, 120))
    y, x = np.mgrid[:120, :200] + 0.5
    rays = np.dstack([(x - 100) / 120 / FOCAL, (y - 60) / 120 / FOCAL, np.ones_like(x)])
    a, b = (rays**2).sum(2), rays @ centre
    discriminant = b**2 - a * (centre @ centre - radius**2)
    assert ((view.surface == 1) != (discriminant > 0)).sum() < 10
    inner = discriminant > 0.5
    depth = (b - np.sqrt(discriminant.clip(0)))[inner] / a[inner]
    assert np.abs(view.depth[inner] - depth).max() < 0.01
    normals = (rays[inner] * depth[:, None] - centre) / radius
    assert np.abs((view.normal[inner] * normals).sum(1)).min() > 0.999


def test_nearer_surfaces_hide_farther_ones_in_any_order():
    near = blob(np.array([0, 0, 5]), np.ones(3), 0, GREY)
    far = replace(near, points=near.points * 2 + [1, 0, 0])
    first, second = rasterise([near, far], SHAPE), rasterise([far, near], SHAPE)
    assert (first.depth == second.depth).all()
    assert (first.surface[24, 32], second.surface[24, 32]) == (0, 1)


def test_a_scene_depends_only_on_seed_and_name(scenes, tmp_path):
    simulate_scenes(3, SHAPE, 0, tmp_path / "fewer", replace(CPU, threads=2))
    simulate_scenes(3, SHAPE, 1, tmp_path / "other", CPU)
    usual, fewer, other = map(images_in, (scenes, tmp_path / "fewer", tmp_path / "other"))
    assert all((fewer[name] == usual[name]).all() for name in fewer)
    assert all((other[name] != usual[name]).any() for name in other)


def test_scenes_show_every_class_and_vary_from_far_to_near(many):
    assert set(np.unique([scene.mask for scene in many])) == set(CLASSES.values())
    shares = np.array([(scene.mask == CLASSES["gallbladder"]).mean() for scene in many])
    assert 0 < shares.min() < 0.08
    assert shares.max() > 0.25
    distances = [np.median(scene.depth[scene.mask > 0]) * FAR for scene in many]
    assert max(distances) > 2 * min(distances)


def test_image_mask_and_depth_describe_the_same_scene(many):
    for scene in many:
        assert ((scene.depth == 1) == (scene.mask == 0)).all()
        outside = cv2.erode((scene.mask == 0).astype(np.uint8), np.ones((5, 5))) > 0
        assert scene.image[outside].max(initial=0) <= 17
    masks = np.array([scene.mask for scene in many])
    steps = np.abs(np.diff(np.array([scene.image for scene in many], int), axis=2)).sum(3)
    borders = np.diff(masks, axis=2) != 0
    by_shift = {shift: np.roll(steps, shift, 2)[borders].mean() for shift in range(-2, 3)}
    assert max(by_shift, key=by_shift.get) == 0
