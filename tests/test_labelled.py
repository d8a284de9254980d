"""Masks, label tables and the public sets' layouts."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import CPU, SHARED, load, needs_shared, save, write_labelled
from PIL import Image

from surgsynth.cli import main
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_frames, list_labelled
from surgsynth.data.images import fit_mask, resize
from surgsynth.data.labelled import read_scene
from surgsynth.data.labels import LabelTable
from surgsynth.data.masks import read_mask
from surgsynth.data.scenes import import_scenes
from surgsynth.errors import BadFile

MASK = np.array([[0, 1, 2, 255], [2, 2, 1, 0]], np.uint8)
INDICES = {"background": 0, "liver": 1, "tool": 2}
GREYS = {"background": 50, "liver": 21, "tool": 31}
COLORS = {"background": [127, 127, 127], "liver": [255, 114, 114], "tool": [0, 0, 200]}


def encoded(table):
    palette = np.full((256, 3), 255, np.uint8)
    palette[:3] = np.array(list(table.values())).reshape(3, -1)
    return Image.fromarray(palette[MASK])


def with_palette(indices, palette):
    image = Image.fromarray(indices)
    image.putpalette(palette)
    return image


def decode(table, file):
    return read_mask(file, table)[0]


def only_scene(folder, **source):
    catalog = list_labelled(Source(path=folder, **source))
    assert not catalog.errors
    [item] = catalog.items
    return catalog, item, read_scene(catalog, item)


def class_names(table, mask):
    names = {index: name for name, index in table.classes.items()} | {255: "ignore"}
    return [names[index] for index in mask.ravel()]


EXPECTED = class_names(LabelTable.parse(INDICES, ""), MASK)
FORMS = {
    "RGB": lambda image: image,
    "RGBA": lambda image: image.convert("RGBA"),
    "optimised palette": lambda image: image.quantize(4),
    "grey": lambda image: image.convert("L"),
    "grey with alpha": lambda image: image.convert("LA"),
    "16-bit": lambda image: Image.fromarray(np.asarray(image)[..., 0].astype(np.uint16)),
}


@pytest.mark.parametrize(
    ("table", "form"),
    [(table, form) for table in (INDICES, GREYS) for form in FORMS]
    + [(COLORS, f) for f in list(FORMS)[:3]],
)
def test_every_form_of_a_mask_gives_the_same_labels(tmp_path, table, form):
    labels = LabelTable.parse(table, "")
    file = save(tmp_path / "mask.png", FORMS[form](encoded(table)))
    assert class_names(labels, decode(labels, file)) == EXPECTED


def test_a_palette_that_only_shows_indices(tmp_path, rng):
    table = LabelTable.parse(INDICES, "")
    assert (
        decode(table, save(tmp_path / "a.png", with_palette(MASK, rng.bytes(768)))) == MASK
    ).all()
    binary = (MASK == 1).astype(np.uint8)
    black_and_white = with_palette(binary, [0, 0, 0, 255, 255, 255])
    assert (decode(table, save(tmp_path / "b.png", black_and_white)) == binary).all()


def test_a_table_from_values_to_names(tmp_path):
    (tmp_path / "id2label.json").write_text('{"0": "background", "1": "liver", "2": "tool"}')
    assert LabelTable.read(tmp_path / "id2label.json") == LabelTable.parse(INDICES, "")


def test_255_can_be_a_class(tmp_path):
    table = LabelTable.parse({"background": 0, "tool": 255}, "")
    for array in (MASK == 1, (MASK == 1).astype(np.uint8) * 255):
        assert (decode(table, save(tmp_path / "mask.png", array)) == (MASK == 1)).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", '{"background": [127, 127, 127],\n"Liver": "#FF7272", "tool": [0, 0, 200]}'),
        ("t.yaml", 'background: 127\nliver: "#ff7272"\ntool: [0, 0, 200]\n'),
        ("t.csv", "name,r,g,b\nbackground,127,127,127\nliver,255,114,114\ntool,0,0,200\n"),
        ("t.csv", "B,G,R,note,Name\n127,127,127,,background\n114,114,255.0,x,liver\n200,0,0,,tool"),
        ("t.CSV", "Class;Colour\n\nbackground;127\nLiver ; #ff7272\ntool;#0000c8\n;\n"),
    ],
)
@pytest.mark.parametrize("windows", [False, True])
def test_label_tables_as_people_save_them(tmp_path, name, text, windows):
    (tmp_path / name).write_bytes(
        ("\ufeff" + text.replace("\n", "\r\n") if windows else text).encode()
    )
    table = LabelTable.read(tmp_path / name)
    assert (
        class_names(table, decode(table, save(tmp_path / "mask.png", encoded(COLORS)))) == EXPECTED
    )


@pytest.mark.parametrize(
    "text",
    ["liver: #ff7272\n", "liver: 1\ntool: 1\n", "liver: [300, 0, 0]\n", "[1, 2]", "", "a: 1.5"],
)
def test_a_bad_label_table_is_named(tmp_path, text):
    (tmp_path / "table.yaml").write_text(text)
    with pytest.raises(BadFile, match=r"table\.yaml"):
        LabelTable.read(tmp_path / "table.yaml")


def test_resizing_keeps_255_and_stays_on_the_image():
    mask = np.zeros((90, 150), np.uint8)
    mask[31:70, 40:101], mask[:20] = 3, 255
    for shape in [(50, 30), (300, 180)]:
        resized = fit_mask(mask, shape)
        assert set(np.unique(resized)) == {0, 3, 255}
        assert (
            (resize((mask == 3).astype(np.float32), shape) > 0.4) == (resized == 3)
        ).mean() > 0.998


@pytest.mark.parametrize("form", ["8-bit", "16-bit", "float", "array", "half size"])
def test_depth_and_edges_in_any_form(tmp_path, pictures, form):
    write_labelled(tmp_path, [replace(pictures[0], depth=None)])
    ramp = np.tile(np.linspace(0.25, 1, 224, dtype=np.float32), (128, 1))
    for role in ("depths", "edges"):
        file = tmp_path / role / "picture0.png"
        file.parent.mkdir()
        if form == "array":
            np.save(file.with_suffix(".npy"), ramp * 0.07)
        elif form == "float":
            save(file.with_suffix(".tiff"), ramp * 130)
        elif form == "16-bit":
            save(file, (ramp * 40000).astype(np.uint16))
        else:
            save(
                file,
                resize(
                    (ramp * 255).round().astype(np.uint8),
                    (112, 64) if "half" in form else (224, 128),
                ),
            )
    scene = only_scene(tmp_path)[2]
    assert max(np.abs(scene.depth - ramp).max(), np.abs(scene.edges - ramp).max()) < 0.01


def test_all_faults_come_in_one_list(tmp_path, pictures, capsys):
    folder = write_labelled(tmp_path / "scenes", pictures[:7])
    masks = folder / "masks"
    save(masks / "picture0.png", np.where(pictures[0].mask == 2, 77, pictures[0].mask))
    save(masks / "picture1.png", pictures[1].mask[:100])
    (masks / "picture2.png").unlink()
    (masks / "picture3.png").unlink()
    save(masks / "picture3.jpg", pictures[3].mask)
    save(masks / "picture4.png", pictures[4].mask, format="JPEG")
    image = folder / "images" / "picture5.png"
    image.write_bytes(image.read_bytes()[:2000])
    assert main(["check", str(folder), "--json"]) == 2
    found = json.loads(capsys.readouterr().out)
    reasons = {
        error["file"].removeprefix(f"{folder}/"): error["reason"] for error in found["errors"]
    }
    expected = {
        "masks/picture0.png": "holds the value 77",
        "masks/picture1.png": "is 224x100, but its image is 224x128",
        "images/picture2.png": "has no mask",
        "masks/picture3.jpg": "is a JPEG",
        "masks/picture4.png": "is a JPEG",
        "images/picture5.png": "is truncated",
    }
    assert {file: reason[: len(expected[file])] for file, reason in reasons.items()} == expected
    assert found["items"] == 1


def test_check_gives_shares_and_draws_a_sheet(tmp_path, pictures, capsys):
    folder = write_labelled(tmp_path / "scenes", pictures[:4])
    assert main(["check", str(folder), "--sheets", str(tmp_path)]) == 0
    liver = np.mean([picture.mask == 2 for picture in pictures[:4]])
    assert f"liver {liver:.1%}" in capsys.readouterr().out
    drawn = load(tmp_path / "scenes.png")[:128, :224].astype(int) - pictures[0].image // 2
    for index in np.unique(pictures[0].mask):
        assert len(np.unique(drawn[pictures[0].mask == index], axis=0)) == 1


def test_importing_scenes_keeps_names_apart_and_labels_whole(tmp_path, pictures):
    twins = [replace(pictures[n], name=f"patient {n}/frame.1") for n in (0, 1)]
    import_scenes(Source(path=write_labelled(tmp_path / "raw", twins)), None, tmp_path / "out", CPU)
    for n in (0, 1):
        assert (
            load(tmp_path / "out" / "masks" / f"patient {n}__frame.1.png") == pictures[n].mask
        ).all()


PUBLIC = {
    "cholecseg8k": (
        "video12/video12_00080/frame_100_endo.png",
        "test",
        (50, 21, 31),
        "background liver grasper",
    ),
    "endoscapes": ("endoscapes/val/126_11550.jpg", "val", (0, 5, 6), "background gallbladder tool"),
    "pfeiffer": (
        "simulated/3Dircadb1.1/inputs/img00001.png",
        None,
        (0, 26, 179),
        "background liver tool",
    ),
    "sisvse": ("miccai2022/images/manual_syn/a.jpg", None, (0, 8, 9), "background liver stomach"),
}
MASK_FILES = {
    "cholecseg8k": "video12/video12_00080/frame_100_endo_watershed_mask.png",
    "endoscapes": "endoscapes/semseg/126_11550.png",
    "pfeiffer": "simulated/3Dircadb1.1/labels/lbl00001.png",
    "sisvse": "miccai2022/semantic_masks/manual_syn/a.png",
}
DECOYS = {
    "cholecseg8k": ["video12/video12_00080/frame_100_endo_color_mask.png"],
    "endoscapes": [
        f"endoscapes/{folder}/126_11550.jpg"
        for folder in ("val_seg", "all", "12_5/train_0", "25/train_2")
    ]
    + ["endoscapes/val/126_11575.jpg"],
    "pfeiffer": ["stylernd/3Dircadb1.1/style_00/img00001.png"],
    "sisvse": ["miccai2022/images/real/a.jpg"],
}


@pytest.mark.parametrize("layout", PUBLIC)
def test_public_sets_as_downloaded(tmp_path, layout):
    image, split, codes, names = PUBLIC[layout]
    for file in (image, *DECOYS[layout]):
        save(tmp_path / file, np.zeros((2, 4, 3), np.uint8))
    save(tmp_path / MASK_FILES[layout], encoded(dict(enumerate(codes))))
    categories = [
        {"id": code, "name": name.title()}
        for code, name in zip(codes, names.split(), strict=True)
        if code
    ]
    ((tmp_path / image).parents[2] / "category.json").write_text(json.dumps(categories))
    catalog, item, scene = only_scene(tmp_path, layout=layout)
    assert (item.path, item.split) == (str(tmp_path / image), split)
    assert class_names(catalog.table, scene.mask)[:4] == [*names.split(), "ignore"]


def test_dsad_joins_binary_masks_and_ignores_their_overlap(tmp_path):
    for folder in ("multilabel/03", "liver/03"):
        save(tmp_path / folder / "image00.png", np.zeros((1, 4, 3), np.uint8))
    save(tmp_path / "multilabel/03/mask00_liver.png", np.array([[0, 255, 255, 0]], np.uint8))
    save(tmp_path / "multilabel/03/mask00_small_intestine.png", np.array([[0, 0, 1, 1]], np.uint8))
    catalog, item, scene = only_scene(tmp_path, layout="dsad")
    assert class_names(catalog.table, scene.mask) == [
        "background",
        "liver",
        "ignore",
        "small_intestine",
    ]
    assert item.split == "val"


def test_official_splits_of_the_unlabelled_sets(tmp_path):
    files = {
        "cholec80": [
            "frames/video01/video01_000001.png",
            "videos/video33.mp4",
            "frames/video41/video41_000001.png",
        ],
        "cholect50": [
            "videos/VID01/000000.png",
            "videos/VID08/000000.png",
            "videos/VID111/000000.png",
        ],
    }
    for layout, names in files.items():
        for name in names:
            save(tmp_path / layout / name, MASK, format="PNG")
        items = list_frames(Source(path=tmp_path / layout, layout=layout)).items
        assert [item.split for item in items] == ["train", "val", "test"]


def test_a_users_own_layout_needs_no_code(tmp_path):
    layout = tmp_path / "ours.yaml"
    layout.write_text(
        "images: (?P<video>.+)/rgb(?P<name>\\d+)\nmasks: (?P<video>.+)/seg(?P<name>\\d+)\n"
        "labels: {background: 50, liver: 21, tool: 31}\n"
    )
    save(tmp_path / "set/op7/rgb1.png", np.zeros((2, 4, 3), np.uint8))
    save(tmp_path / "set/op7/seg1.png", encoded(GREYS))
    catalog, item, scene = only_scene(tmp_path / "set", layout=str(layout))
    assert (item.video, class_names(catalog.table, scene.mask)) == ("op7", EXPECTED)


@needs_shared
def test_the_real_watershed_mask():
    catalog, _, scene = only_scene(SHARED / "data" / "cholecseg8k", layout="cholecseg8k")
    counts = np.bincount(scene.mask.ravel())
    assert (counts[catalog.table.classes["liver"]], counts[255]) == (229_731, 2_664)
