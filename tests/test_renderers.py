"""Images, masks and depth as renderers write them, and the flaws of public sets."""

import json

import cv2
import numpy as np
import OpenEXR
import pytest
from helpers import save, write_labelled

from surgsynth.cli import main
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_frames, list_labelled
from surgsynth.data.images import read_plane, read_rgb
from surgsynth.data.labelled import Scene, read_scene
from surgsynth.data.labels import LabelTable
from surgsynth.data.masks import read_mask
from surgsynth.errors import BadFile
from surgsynth.simulate.classes import CLASSES

COLORS = np.random.default_rng(1).integers(30, 226, (len(CLASSES), 3), np.uint8)
COLORS[0] = 0
BY_COLOR = dict(zip(CLASSES, COLORS.tolist(), strict=True))


def store(path, pixels, names="RGB"):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".exr":
        planes = np.moveaxis(np.atleast_3d(pixels), 2, 0).astype(np.float32)
        channels = {name: planes[n % len(planes)].copy() for n, name in enumerate(names)}
        OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(path))
    elif path.suffix == ".npy":
        np.save(path, pixels)
    else:
        assert cv2.imwrite(str(path), pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    return path


def linear(image):
    unit = image / 255
    return np.where(unit <= 0.04045, unit / 12.92, ((unit + 0.055) / 1.055) ** 2.4)


def metres(picture):
    return (0.04 + 0.08 * picture.depth).astype(np.float32)


FRAMES = {
    "16.png": lambda image: image.astype(np.uint16) * 257,
    "12.png": lambda image: image.astype(np.uint16) * 16,
    "10.tif": lambda image: image.astype(np.uint16) * 4,
    "unit.tif": lambda image: (image / 255).astype(np.float32),
    "bytes.tiff": lambda image: image.astype(np.float32),
    "linear.exr": linear,
}


@pytest.mark.parametrize("name", FRAMES)
@pytest.mark.parametrize("grey", [False, True])
def test_deep_frames_read_as_8_bit_ones(tmp_path, pictures, name, grey):
    bright = cv2.normalize(
        pictures[0].image[..., 0] if grey else pictures[0].image, None, 0, 255, 32
    )
    # A dark frame must stay dark, though by itself it would pass for one of fewer bits.
    for number, image in enumerate([bright, bright // 20]):
        file = store(tmp_path / f"{number}_{name}", FRAMES[name](image))
        assert (read_rgb(file) == np.atleast_3d(image)).all()


MASKS = {
    "indices in three channels.png": (
        CLASSES,
        lambda mask: np.dstack([mask] * 3).astype(np.uint16),
    ),
    "scaled indices.png": (CLASSES, lambda mask: mask.astype(np.uint16) * 257),
    "colours.png": (BY_COLOR, lambda mask: COLORS[mask].astype(np.uint16) * 257),
    "indices.tif": (CLASSES, lambda mask: mask.astype(np.float32)),
    "indices.exr": (CLASSES, lambda mask: mask),
    "indices.npy": (CLASSES, lambda mask: mask.astype(np.int64)),
    "colours.exr": (BY_COLOR, lambda mask: linear(COLORS[mask])),
    "dithered.png": (
        BY_COLOR,
        lambda mask: (
            COLORS[mask]
            + np.uint8((np.indices((*mask.shape, 3)).sum(0) % 2 == 0) & (mask > 0)[..., None])
        ),
    ),
}


@pytest.mark.parametrize("name", MASKS)
def test_deep_masks_keep_their_classes(tmp_path, pictures, name):
    table, encode = MASKS[name]
    file = store(tmp_path / name, encode(pictures[0].mask))
    assert (read_mask(file, LabelTable.parse(table, ""))[0] == pictures[0].mask).all()


@pytest.mark.parametrize("palette", [COLORS, np.arange(len(CLASSES), dtype=np.uint8) * 25])
def test_anti_aliased_edges_are_ignored(tmp_path, pictures, palette):
    truth = pictures[0].mask
    table = LabelTable.parse(dict(zip(CLASSES, palette.tolist(), strict=True)), "")
    mask, flaws = read_mask(
        save(tmp_path / "a.png", cv2.GaussianBlur(palette[truth], (3, 3), 0)), table
    )
    # A pure grey between a darker and a brighter blend cannot be told from a blend itself.
    edges = cv2.morphologyEx(truth, cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0
    truth = np.array(list(table.classes.values()))[truth]
    assert flaws.blended and (mask == truth)[~edges].all()
    assert np.mean((mask != truth) & (mask != 255)) < 0.0005


@pytest.mark.parametrize(
    ("name", "far", "channels"),
    [
        ("a.npy", 1e10, ""),
        ("a.tif", 100, ""),
        ("a.exr", 1e10, "Y"),
        ("a.exr", 65504, "RGB"),
        ("a.exr", 0, "R"),
        ("a.exr", np.nan, ["ViewLayer.Depth.Z"]),
        ("a.png", 65535, ""),
    ],
)
@pytest.mark.parametrize("rows", [8, 100])
def test_the_far_plane_does_not_flatten_depth(tmp_path, pictures, name, far, channels, rows):
    depth = metres(pictures[0])
    expected = depth / depth[rows:].max()
    depth = (depth * 10_000).round().astype(np.uint16) if name == "a.png" else depth
    depth[:rows], expected[:rows] = far, 1
    assert (
        np.abs(read_plane(store(tmp_path / name, depth, channels), True) - expected).max() < 0.002
    )


def blender(out, number, picture, slash=""):
    store(out / f"Image{slash}{number:04d}.png", FRAMES["16.png"](picture.image))
    store(out / f"Segmentation{slash}{number:04d}.png", COLORS[picture.mask])
    store(out / f"Depth{slash}{number:04d}.exr", metres(picture), "V")
    store(out / f"Normal{slash}{number:04d}.png", picture.image)
    (out / "classes.json").write_text(json.dumps(BY_COLOR))


def blender_folders(out, number, picture):
    blender(out, number, picture, "/")


def unity_solo(out, number, picture):
    step = out / "solo" / f"sequence.{number}" / "step0"
    store(step.with_suffix(".camera.png"), picture.image)
    store(step.with_suffix(".camera.semantic segmentation.png"), COLORS[picture.mask])
    store(step.with_suffix(".camera.instance segmentation.png"), picture.image)
    store(step.with_suffix(".camera.Depth.exr"), metres(picture))
    seen = [
        {"labelName": name, "pixelValue": [*BY_COLOR[name], 255]}
        for name, index in CLASSES.items()
        if index and index in picture.mask
    ]
    frame = {"captures": [{"annotations": [{"instances": seen}]}]}
    step.with_suffix(".frame_data.json").write_text(json.dumps(frame))
    (out / "solo/annotation_definitions.json").write_text(
        '{"annotationDefinitions": [{"id": "a"}]}'
    )


def unity_legacy(out, number, picture):
    uuid = "{}ca5422e-28a9-4cef-ad8a-33e4b82282e7"
    store(out / f"RGB{uuid.format('f')}/rgb_{number}.png", picture.image)
    store(
        out / f"SemanticSegmentation{uuid.format(1)}/segmentation_{number}.png",
        COLORS[picture.mask],
    )
    store(out / f"Depth{uuid.format(2)}/Depth_{number}.exr", metres(picture))
    store(out / f"InstanceSegmentation{uuid.format(3)}/Instance_{number}.png", picture.image)
    spec = [
        {"label_name": name, "pixel_value": dict(zip("rgb", np.divide(color, 255), strict=True))}
        for name, color in list(BY_COLOR.items())[1:]
    ]
    (folder := out / f"Dataset{uuid.format(4)}").mkdir(exist_ok=True)
    content = {"annotation_definitions": [{"spec": spec}]}
    (folder / "annotation_definitions.json").write_text(json.dumps(content))


@pytest.mark.parametrize("renderer", [blender, blender_folders, unity_solo, unity_legacy])
def test_a_renderers_folder_needs_no_layout(tmp_path, pictures, renderer):
    for number, picture in enumerate(pictures[:2]):
        renderer(tmp_path, number, picture)
    catalog = list_labelled(Source(path=tmp_path))
    assert (catalog.errors, len(catalog.skipped)) == ([], 2)
    ours = np.array([CLASSES[name] for name in catalog.table.classes])
    for item, picture in zip(catalog.items, pictures[:2], strict=True):
        scene = read_scene(catalog, item)
        assert (scene.image == picture.image).all() and (ours[scene.mask] == picture.mask).all()
        assert np.allclose(scene.depth, metres(picture) / metres(picture).max())


def test_a_few_stray_pixels_are_reported_and_an_area_is_an_error(tmp_path, pictures, capsys):
    def check(side, masks):
        for number, picture in enumerate(pictures[:4]):
            stem = tmp_path / f"video01/video01_00080/frame_{number}_endo"
            mask = np.full((128, 224, 3), 21, np.uint8)
            mask[50 : 50 + side * (number < masks), 50 : 50 + side] = 0
            save(stem.with_suffix(".png"), picture.image)
            save(stem.with_name(f"{stem.name}_watershed_mask.png"), mask)
        code = main(["check", str(tmp_path), "--layout", "cholecseg8k", "--json"])
        return code, json.loads(capsys.readouterr().out)

    code, found = check(side=2, masks=2)
    assert (code, found["labelled"]) == (0, 4)
    assert found["notes"][-1].startswith("8 stray pixels in 2 masks")
    for side, masks in ((10, 1), (4, 4)):
        code, found = check(side, masks)
        assert code == 2
        assert "the value 0, which the label table lacks" in found["errors"][0]["reason"]


def test_a_photograph_is_no_mask(tmp_path, pictures):
    with pytest.raises(BadFile):
        read_mask(save(tmp_path / "a.png", pictures[0].image), LabelTable.parse(BY_COLOR, ""))


def test_the_full_endoscapes_gives_each_frame_once_without_the_bad_mask(tmp_path, pictures):
    folders = {"4_100": "train train_seg all 12_5/train_0 25/train_1", "153_32700": "val val_seg"}
    for name, places in folders.items():
        save(tmp_path / "semseg" / f"{name}.png", pictures[0].mask)
        for place in places.split():
            save(tmp_path / place / f"{name}.jpg", pictures[0].image)
    for listing in (list_frames, list_labelled):
        catalog = listing(Source(path=tmp_path, layout="endoscapes"))
        assert ([item.relative for item in catalog.items], catalog.errors) == (
            ["train/4_100.jpg"],
            [],
        )


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", ["a.exr", "a.npy", "a.tif"])
def test_a_damaged_depth_map_is_named_in_plain_words(tmp_path, pictures, capsys, name):
    write_labelled(tmp_path, [Scene("a", pictures[0].image, pictures[0].mask)])
    file = store(tmp_path / "depths" / name, metres(pictures[0]))
    file.write_bytes(file.read_bytes()[:2000])
    assert main(["check", str(tmp_path), "--json"]) == 2
    errors = json.loads(capsys.readouterr().out)["errors"]
    assert errors == [{"file": str(file), "reason": "is truncated or not an image"}]
