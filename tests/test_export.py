"""Each format is read back by its own library, or checked against its published description."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from helpers import load, write_labelled

from surgsynth.cli import main
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_labelled
from surgsynth.data.labelled import Scene, read_scene
from surgsynth.datasets.card import write_card
from surgsynth.datasets.outlines import polygons
from surgsynth.datasets.record import DatasetRecord
from surgsynth.errors import BadFile
from surgsynth.files import new_folder
from surgsynth.simulate.classes import CLASSES

OBJECTS = [name for name in CLASSES if name != "background"]


@pytest.fixture
def exported(tmp_path, pictures):
    originals = [Scene(one.name, one.image, one.mask.copy()) for one in pictures[:3]]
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
    assert [len(list((folder / index[split]).iterdir())) for split in ("train", "val")] == [2, 1]
    for original in originals:
        [image] = folder.glob(f"images/*/{original.name}.png")
        assert (load(image) == original.image).all()
        rebuilt = np.zeros_like(original.mask)
        labels = folder / "labels" / image.parent.name / f"{original.name}.txt"
        for line in labels.read_text().splitlines():
            number, *points = line.split()
            polygon = np.array(points, float).reshape(-1, 2)
            assert len(polygon) >= 3
            assert 0 <= polygon.min() <= polygon.max() <= 1
            cv2.fillPoly(
                rebuilt, [(polygon * (224, 128)).astype(np.int32)], CLASSES[OBJECTS[int(number)]]
            )
        assert (rebuilt == np.where(original.mask == 255, 0, original.mask)).all()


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


def test_thin_regions_and_holes_survive_as_polygons(rng):
    region = np.zeros((96, 128), np.uint8)
    region[20, 10:110] = region[2, 2] = region[40:90, 30:120] = 1
    region[45:85, 35:115] = (
        cv2.resize(rng.integers(4, size=(10, 20), dtype=np.uint8) % 4, (80, 40), interpolation=0)
        > 0
    )
    np.fill_diagonal(region[30:50], 1)
    rebuilt, found = np.zeros_like(region), list(polygons(region))
    for polygon in found:
        points = polygon.round(6) * (128, 96)
        assert cv2.contourArea(points.astype(np.float32)) > 0.9
        rebuilt |= cv2.fillPoly(np.zeros_like(region), [points.astype(np.int32)], 1)
    assert len(found) == cv2.connectedComponents(region)[0] - 1
    assert (rebuilt == region).all()


def run_export(dataset, out, *options, format="coco"):
    return main(list(map(str, ["export", dataset, "--format", format, "--out", out, *options])))


def names_by_image(folder):
    """Each image's classes, pixel by pixel, as we read the export back."""
    catalog = list_labelled(Source(path=folder))
    names = np.array(list(catalog.table.classes))
    return {item.relative: names[read_scene(catalog, item).mask] for item in catalog.items}


def test_reserved_classes_are_no_objects(tmp_path, pictures):
    mask = np.minimum(pictures[0].mask, 2)
    mask[:4] = 255
    table = {"__ignore__": -1, "_background_": 0, "liver": 1, "tool": 2}
    folder = write_labelled(tmp_path / "set", [replace(pictures[0], mask=mask)], table)
    for format in ("coco", "yolo", "nnunet"):
        assert run_export(folder, tmp_path / format, format=format) == 0
    categories = json.loads((tmp_path / "coco/annotations.json").read_text())["categories"]
    assert [category["name"] for category in categories] == ["liver", "tool"]
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["names"] == {
        0: "liver",
        1: "tool",
    }
    assert (load(tmp_path / "nnunet/labelsTr/picture0.png") == np.minimum(mask, 3)).all()


def write_made(folder, pictures, classes=None, **facts):
    """A set as the workflow leaves one."""
    write_labelled(folder, [replace(picture, depth=None) for picture in pictures], classes)
    rows = [f"{p.name},images/{p.name}.png,masks/{p.name}.png,0.1" for p in pictures]
    (folder / "manifest.csv").write_text(
        "\n".join(["scene,image,mask,nearest_real_similarity", *rows])
    )
    known = {"method": "cd1", "seconds_per_image": 1, "recipe": {"strength": 0.5}}
    DatasetRecord(images=len(pictures), **known | facts).write(folder)
    write_card(folder, ["Frames: ours_2 (licence: MIT)"], folder / "README.md", ["FID 12.3"])
    (folder / "images" / ".snakemake_timestamp").touch()
    return folder


@pytest.mark.parametrize(
    "lost",
    [
        "images/picture1.png",
        "masks/picture1.png",
        "*/picture1.png",
        "manifest.csv",
        "dataset.json",
        "classes.json",
    ],
)
def test_a_half_copied_set_is_refused(tmp_path, pictures, lost):
    folder = write_made(tmp_path / "set", pictures[:3])
    for file in folder.glob(lost):
        file.unlink()
    assert run_export(folder, tmp_path / "out") == 2
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


@pytest.mark.parametrize("cut", ["images/picture2.png", "manifest.csv", "dataset.json"])
def test_a_file_that_is_cut_short_is_named(tmp_path, pictures, cut, capsys):
    file = write_made(tmp_path / "set", pictures[:3]) / cut
    file.write_bytes(file.read_bytes()[:100])
    assert run_export(tmp_path / "set", tmp_path / "out") == 2
    assert str(file) in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_two_exports_cannot_share_a_folder(tmp_path, pictures):
    folder = write_made(tmp_path / "set", pictures[:2])
    with new_folder(tmp_path / "out") as first, ThreadPoolExecutor() as pool:
        (first / "mine").touch()
        assert pool.submit(run_export, folder, tmp_path / "out").result() == 2
    assert os.listdir(tmp_path / "out") == ["mine"]  # noqa: PTH208
    with pytest.raises(BadFile, match="already holds"), new_folder(tmp_path / "out"):
        pass


@pytest.mark.parametrize("change", ["count", "settings", "age", None])
def test_an_earlier_sets_card_is_not_copied(tmp_path, pictures, change):
    old = write_made(tmp_path / "old", pictures[: 3 if change == "count" else 2])
    recipe = {"strength": 0.3 if change == "settings" else 0.5}
    new = write_made(tmp_path / "new", pictures[:2], recipe=recipe)
    shutil.copy(old / "README.md", new)
    if change == "age":
        os.utime(new / "README.md", (0, 0))
    assert run_export(new, tmp_path / "out") == 0
    card = (tmp_path / "out" / "README.md").read_text()
    assert "2 images" in card and f"strength: {recipe['strength']}" in card
    assert r"- Frames: ours\_2 (licence: MIT)" in card
    assert ("FID" in card) == (change is None)
    assert sorted(file.name for file in (tmp_path / "out/images").iterdir()) == [
        "picture0.png",
        "picture1.png",
    ]


@pytest.mark.parametrize(("content", "words"), [("frames", "real frames"), ("tissue", "tissue")])
def test_real_content_is_declared(tmp_path, pictures, capsys, content, words):
    assert (
        run_export(write_made(tmp_path / "a", pictures[:1], real_content=content), tmp_path / "out")
        == 0
    )
    assert words in capsys.readouterr().out
    assert words in (tmp_path / "out" / "README.md").read_text().splitlines()[0]
    assert run_export(write_made(tmp_path / "b", pictures[:1]), tmp_path / "clean") == 0
    assert not (tmp_path / "clean" / "PRIVATE.md").exists()


@pytest.fixture
def study(tmp_path, pictures):
    """Its real set has other names and numbers than the simulator's."""
    lookup = np.zeros(256, np.uint8)
    lookup[[CLASSES["tool"], CLASSES["gallbladder"]]] = 1, 5
    real = [
        replace(picture, name=f"op{n // 2}/{n}", mask=lookup[picture.mask], depth=None)
        for n, picture in enumerate(pictures[:6])
    ]
    write_labelled(tmp_path / "real", real, {"background": 0, "grasper": 1, "gallbladder": 5})
    source = {"path": str(tmp_path / "real"), "split": {"val": ["op2"]}}
    classes = {"gallbladder": {}, "tool": {"real": ["grasper"]}}
    domain = {"frames": source, "labelled": source, "classes": classes}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"domains": {"ours": domain}}))
    return tmp_path / "study.yaml"


def test_a_study_gives_all_its_sets_the_same_numbers(tmp_path, pictures, study):
    lookup = np.zeros(256, np.uint8)
    lookup[[CLASSES["gallbladder"], CLASSES["tool"]]] = 1, 2
    labelled = [replace(picture, mask=lookup[picture.mask]) for picture in pictures[:1]]
    scored = {"other": 0, "gallbladder": 1, "tool": 2}
    for folder in (
        write_made(tmp_path / "synthetic", pictures[:1]),
        write_made(tmp_path / "model", labelled, scored, masks_from="model", real_content="frames"),
        tmp_path / "real",
    ):
        out = tmp_path / f"{folder.name}_out"
        assert run_export(folder, out, "--study", study, format="huggingface") == 0
        assert (load(min((out / "train/masks").iterdir())) == lookup[pictures[0].mask]).all()
    held_out = sorted(file.stem for file in (tmp_path / "real_out/validation/masks").iterdir())
    assert held_out == ["op2__4", "op2__5"]


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_real_held_out_frames_are_the_validation_split(tmp_path, pictures, study, format):
    folder, out = write_made(tmp_path / "set", pictures[6:8]), tmp_path / "out"
    assert run_export(folder, out, "--study", study, "--real-val", format=format) == 0
    assert "real frames" in (out / "PRIVATE.md").read_text()
    found = names_by_image(out)
    order = sorted(found, key=lambda name: ("val" in name, name))
    assert ["val" in name.split("/") for name in order] == [False, False, True, True]
    for name, picture in zip(order, pictures[6:8] + pictures[4:6], strict=True):
        for scored in ("gallbladder", "tool"):
            assert ((found[name] == scored) == (picture.mask == CLASSES[scored])).all()


def test_nnunet_never_trains_on_the_real_validation_frames(tmp_path, pictures, study):
    folder, out = write_made(tmp_path / "set", pictures[6:8]), tmp_path / "out"
    assert run_export(folder, out, "--study", study, "--real-val", format="nnunet") == 0
    fold = {"train": ["picture6", "picture7"], "val": ["real_val_000000", "real_val_000001"]}
    assert json.loads((out / "splits_final.json").read_text()) == [fold] * 5
