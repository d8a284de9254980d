import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from helpers import load, save, write_labelled
from pycocotools.coco import COCO

from surgsynth.cli import main
from surgsynth.simulate.classes import CLASSES
from surgsynth.simulate.render import render_scene

TOOL = CLASSES["tool"]


@pytest.fixture(scope="module")
def many():
    return [render_scene(f"scene{number:02d}", (224, 128), 0) for number in range(45)]


def export(folder, format, *options):
    out = folder.with_name(f"{folder.name}-{format}")
    assert not main(["export", str(folder), "--format", format, "--out", str(out), *options])
    return out


def test_each_instrument_has_its_pixels_kind_parts_and_tip(many):
    kinds, near_jaws = set(), []
    for scene in many:
        numbers, parts = scene.instances.numbers, scene.instances.parts
        assert ((numbers > 0) == (scene.mask == TOOL)).all()
        assert ((numbers > 0) == (parts > 0)).all()
        assert [note.id for note in scene.instances.notes] == [n for n in np.unique(numbers) if n]
        for note in scene.instances.notes:
            kinds.add(note.kind)
            ends = [np.argwhere((numbers == note.id) & (parts == part))[:, ::-1] for part in (1, 2)]
            assert not (note.kind == "irrigator" and len(ends[1]))
            if note.tip_visible and all(map(len, ends)):
                shaft, jaws = (np.linalg.norm(end + 0.5 - note.tip, axis=1).min() for end in ends)
                near_jaws.append(jaws < min(shaft, 10))
    assert len(kinds) == 6
    assert np.mean(near_jaws) > 0.95


def test_coco_has_a_true_mask_box_and_tip_for_each_instrument(many, tmp_path):
    coco = COCO(export(write_labelled(tmp_path / "set", many[:12]), "coco") / "annotations.json")
    [tool] = coco.getCatIds(catNms=["tool"])
    assert coco.cats[tool]["keypoints"] == ["tip"]
    for number, scene in enumerate(many[:12], 1):
        found = coco.loadAnns(coco.getAnnIds(number, tool))
        for one, note in zip(found, scene.instances.notes, strict=True):
            region = scene.instances.numbers == note.id
            rows, columns = np.nonzero(region)
            assert (coco.annToMask(one) == region).all()
            assert one["bbox"] == [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
            assert one["attributes"] == {"track_id": note.id, "kind": note.kind}
            assert not note.tip_visible or one["keypoints"] == [*note.tip, 2]
            parts = (coco.annToMask(one | {"segmentation": its}) for its in one["parts"].values())
            assert (sum(parts) == region).all()


def test_yolo_has_one_line_for_each_instrument_and_can_tell_their_kinds(many, tmp_path):
    out = export(write_labelled(tmp_path / "set", many[:12]), "yolo", "--kinds")
    names = yaml.safe_load((out / "data.yaml").read_text())["names"]
    for scene in many[:12]:
        [file] = out.glob(f"labels/*/{scene.name}.txt")
        lines = [line.split() for line in file.read_text().splitlines()]
        tools = [line for line in lines if names[int(line[0])] not in CLASSES]
        notes = sorted(scene.instances.notes, key=lambda note: note.kind)
        for (number, *points), note in zip(tools, notes, strict=True):
            corners = (np.array(points, float).reshape(-1, 2) * [224, 128]).astype(np.int32)
            filled = cv2.fillPoly(np.zeros((128, 224), np.uint8), [corners], 1)
            region = (scene.instances.numbers == note.id).astype(np.uint8)
            assert names[int(number)] == note.kind
            assert cv2.boundingRect(filled) == cv2.boundingRect(region)
            # Only a bridge between the pieces is more.
            assert filled[region > 0].all()
            assert filled.sum() - region.sum() < 100


@pytest.mark.parametrize("saved", ["grey", "deep", "colours", "transparent"])
def test_a_users_instances_are_read_however_they_were_saved(many, tmp_path, saved):
    scene = next(one for one in many if len(one.instances.notes) > 1)
    folder, numbers = (
        write_labelled(tmp_path / "set", [replace(scene, instances=None)]),
        scene.instances.numbers,
    )
    colours = np.uint8([[0, 0, 0], [255, 0, 0], [3, 200, 9], [9, 9, 9]])[numbers]
    stored = {
        "grey": numbers * np.uint8(60),
        "deep": numbers.astype(np.uint16) * 1001,
        "colours": colours,
        "transparent": np.dstack([colours | 1, np.uint8(255) * (numbers > 0)]),
    }
    save(folder / "instances" / f"{scene.name}.png", stored[saved])
    found = json.loads((export(folder, "coco") / "annotations.json").read_text())["annotations"]
    areas = sorted(one["area"] for one in found if "attributes" in one)
    assert areas == sorted(count for count in np.bincount(numbers.ravel())[1:] if count)
    assert (load(export(folder, "nnunet") / f"labelsTr/{scene.name}.png") == scene.mask).all()
