"""Each format is read back by its own library, or checked against its published description."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from helpers import load, write_labelled

from surgsynth.cli import main
from surgsynth.simulate.classes import CLASSES

OBJECTS = [name for name in CLASSES if name != "background"]


@pytest.fixture
def exported(tmp_path, pictures):
    originals = [replace(picture, mask=picture.mask.copy(), depth=None) for picture in pictures[:3]]
    originals[0].mask[20:60, 80:140] = CLASSES["liver"]
    originals[0].mask[30:50, 100:120] = 255
    dataset = write_labelled(tmp_path / "dataset", originals)
    (dataset / "README.md").write_text("The card.")

    def export(format):
        command = ["export", str(dataset), "--format", format, "--out", str(tmp_path / format)]
        assert main(command) == 0
        assert main(command) == 2
        assert (tmp_path / format / "README.md").read_text() == "The card."
        return tmp_path / format, originals

    return export


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_coco(exported):
    from pycocotools.coco import COCO

    folder, originals = exported("coco")
    coco = COCO(folder / "annotations.json")
    for image, original in zip(coco.imgs.values(), originals, strict=True):
        assert (load(folder / "images" / image["file_name"]) == original.image).all()
        rebuilt = np.zeros_like(original.mask)
        for annotation in coco.imgToAnns[image["id"]]:
            region = coco.annToMask(annotation)
            rebuilt[region > 0] = CLASSES[coco.cats[annotation["category_id"]]["name"]]
            assert annotation["area"] == region.sum()
            assert annotation["bbox"] == list(cv2.boundingRect(np.ascontiguousarray(region)))
        assert (rebuilt == np.where(original.mask == 255, 0, original.mask)).all()


def test_yolo(exported):
    folder, originals = exported("yolo")
    index = yaml.safe_load((folder / "data.yaml").read_text())
    assert index["names"] == dict(enumerate(OBJECTS))
    for original in originals:
        assert (load(folder / index["train"] / f"{original.name}.png") == original.image).all()
        rebuilt = np.zeros_like(original.mask)
        for line in (folder / "labels" / "train" / f"{original.name}.txt").read_text().splitlines():
            number, *points = line.split()
            polygon = np.array(points, float).reshape(-1, 2)
            assert len(polygon) >= 3
            assert 0 <= polygon.min() <= polygon.max() <= 1
            cv2.fillPoly(
                rebuilt, [(polygon * (224, 128)).astype(np.int32)], CLASSES[OBJECTS[int(number)]]
            )
        assert (rebuilt == np.where(original.mask == 255, 0, original.mask)).mean() > 0.995


def test_nnunet(exported):
    folder, originals = exported("nnunet")
    description = json.loads((folder / "dataset.json").read_text())
    assert description == {
        "channel_names": {"0": "R", "1": "G", "2": "B"},
        "labels": CLASSES | {"ignore": len(CLASSES)},
        "numTraining": 3,
        "file_ending": ".png",
    }
    for original in originals:
        assert (load(folder / "imagesTr" / f"{original.name}_0000.png") == original.image).all()
        labels = load(folder / "labelsTr" / f"{original.name}.png")
        assert (labels == np.minimum(original.mask, len(CLASSES))).all()


def test_huggingface(exported, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    folder, originals = exported("huggingface")
    rows = datasets.load_dataset("imagefolder", data_dir=str(folder), cache_dir=str(tmp_path))[
        "train"
    ]
    for row, original in zip(rows, originals, strict=True):
        assert (np.asarray(row["image"]) == original.image).all()
        assert (np.asarray(row["label"]) == original.mask).all()
