"""The same labelled frames, as each annotation tool saves them."""

import base64
import json
from dataclasses import replace
from itertools import groupby

import cv2
import numpy as np
import pytest
from helpers import save
from PIL import Image

from surgsynth.cli import main
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_frames, list_labelled
from surgsynth.data.labelled import read_scene
from surgsynth.simulate.classes import CLASSES

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
NAMES = ["background", "gallbladder", "tool"]
COLORS = np.array([[0, 0, 0], [250, 50, 83], [51, 221, 255]], np.uint8)
WIDTH, HEIGHT = 224, 128


@pytest.fixture(scope="module")
def frames(pictures):
    lookup = np.zeros(256, np.uint8)
    lookup[[CLASSES["gallbladder"], CLASSES["tool"]]] = 1, 2
    return [
        replace(picture, name=f"op{n // 2}_{n:04d}", mask=lookup[picture.mask])
        for n, picture in enumerate(pictures[:4])
    ]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def outlines(frame):
    for index in (1, 2):
        region = np.uint8(frame.mask == index)
        for outline in cv2.findContours(region, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if len(outline) > 2:
                yield index, outline[:, 0]


def runs(region):
    return [0] * int(region.flat[0]) + [len(list(run)) for _, run in groupby(region.ravel())]


def coco(frames, file_name, kind="polygons", first_id=1):
    from pycocotools import mask as rle

    def segmentations(frame):
        if kind == "polygons":
            return [(index, [(points + 0.5).ravel().tolist()]) for index, points in outlines(frame)]
        regions = [(index, frame.mask == index) for index in (1, 2)]
        if kind == "runs":
            return [(i, {"size": [HEIGHT, WIDTH], "counts": runs(r.T)}) for i, r in regions]
        packed = [(i, rle.encode(np.asfortranarray(r, np.uint8))) for i, r in regions]
        return [(i, one | {"counts": one["counts"].decode()}) for i, one in packed]

    return {
        "images": [
            {"id": n, "file_name": file_name.format(f.name), "width": WIDTH, "height": HEIGHT}
            for n, f in enumerate(frames)
        ],
        "annotations": [
            {"image_id": n, "category_id": index - 1 + first_id, "segmentation": segmentation}
            for n, frame in enumerate(frames)
            for index, segmentation in segmentations(frame)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(NAMES[1:], first_id)],
    }


def put_images(frames, pattern):
    for frame in frames:
        save(pattern.with_name(pattern.name.format(frame.name)), frame.image)


def cvat_coco(out, frames, kind="runs"):
    put_images(frames, out / "images/default/{}.png")
    write(out / "annotations/instances_default.json", coco(frames, "{}.png", kind))


def cvat_coco_packed(out, frames):
    cvat_coco(out, frames, "packed")


def label_studio(out, frames):
    put_images(frames, out / "images/{}.jpg")
    write(out / "result.json", coco(frames, "..\\media\\upload\\3/0a1b2c3d-{}.jpg", first_id=0))


def roboflow_coco(out, frames):
    for split, part in (("train", frames[:2]), ("valid", frames[2:])):
        put_images(part, out / split / "{}_jpg.rf.0f3a.jpg")
        content = coco(part, "{}_jpg.rf.0f3a.jpg")
        content["categories"] = [{"id": 0, "name": "organs", "supercategory": "none"}] + [
            category | {"supercategory": "organs"} for category in content["categories"]
        ]
        write(out / split / "_annotations.coco.json", content)


def labelme(out, frames):
    put_images(frames, out / "{}.jpg")
    for frame in frames:
        shapes = [{"label": NAMES[i], "points": p.tolist()} for i, p in outlines(frame)]
        write(out / f"{frame.name}.json", {"shapes": shapes, "imagePath": f"{frame.name}.jpg"})


def labelme_masks(out, frames):
    put_images(frames, out / "frames/{}.png")
    for frame in frames:
        shapes = []
        for index in set(np.unique(frame.mask)) - {0}:
            x, y, w, h = cv2.boundingRect(region := np.uint8(frame.mask == index))
            png = base64.b64encode(cv2.imencode(".png", region[y : y + h, x : x + w])[1]).decode()
            corners = [[x, y], [x + w - 1, y + h - 1]]
            shapes.append({"label": NAMES[index], "points": corners, "mask": png})
        content = {"shapes": shapes, "imagePath": f"..\\frames\\{frame.name}.png"}
        write(out / "json" / f"{frame.name}.json", content)


def cvat_masks(out, frames, order=(0, 1, 2), paint=lambda mask: COLORS[mask]):
    put_images(frames, out / "JPEGImages/{}.jpg")
    for frame in frames:
        save(out / "SegmentationClass" / f"{frame.name}.png", paint(frame.mask))
        save(out / "SegmentationObject" / f"{frame.name}.png", frame.mask * 70)
    rows = ["{}:{},{},{}::".format(NAMES[n], *COLORS[n]) for n in order]
    write(out / "labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", *rows]))


def cvat_indices(out, frames):
    cvat_masks(out, frames, paint=lambda mask: mask)


def cvat_two_tasks(out, frames):
    cvat_masks(out / "task_a", frames[:2])
    cvat_masks(out / "task_b", frames[2:], order=(0, 2, 1))


def cvat_xml(out, frames):
    put_images(frames, out / "images/{}.png")
    box = f'left="0" top="0" width="{WIDTH}" height="{HEIGHT}"'
    images = [
        f'<image name="{frame.name}.png" width="{WIDTH}" height="{HEIGHT}">'
        + "".join(
            f'<mask label="{NAMES[i]}" {box} rle="{str(runs(frame.mask == i))[1:-1]}"/>'
            for i in (1, 2)
        )
        + "</image>"
        for frame in frames
    ]
    write(out / "annotations.xml", f"<annotations>{''.join(images)}</annotations>")


def pascal_voc(out, frames):
    put_images(frames, out / "VOC2012/JPEGImages/{}.jpg")
    for frame in frames:
        mask = Image.fromarray(frame.mask)
        mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
        save(out / "VOC2012/SegmentationClass" / f"{frame.name}.png", mask)
        save(out / "VOC2012/SegmentationClassVisualization" / f"{frame.name}.jpg", frame.image)
    write(out / "VOC2012/class_names.txt", "_background_\ngallbladder\ntool")


def roboflow_masks(out, frames):
    for split, part in (("train", frames[:2]), ("valid", frames[2:])):
        put_images(part, out / split / "{}_jpg.rf.0f3a.jpg")
        for frame in part:
            save(out / split / f"{frame.name}_jpg.rf.0f3a_mask.png", frame.mask)
        write(
            out / split / "_classes.csv",
            "Pixel Value, Class\n0, background\n1, gallbladder\n2, tool",
        )


def yolo(out, frames, images="train/images", labels="train/labels"):
    put_images(frames, out / images / "{}.jpg")
    for frame in frames:
        rows = [[i - 1, *((p + 0.5) / (WIDTH, HEIGHT)).ravel()] for i, p in outlines(frame)]
        write(out / labels / f"{frame.name}.txt", "\n".join(" ".join(map(str, r)) for r in rows))
    write(out / "data.yaml", "train: ../train/images\nnc: 2\nnames: ['gallbladder', 'tool']")


def yolo_label_studio(out, frames):
    yolo(out, frames, "images", "labels")
    (out / "data.yaml").unlink()
    write(out / "classes.txt", "Gallbladder\r\nTool\r\n")


def beside_masks(out, frames):
    for frame in frames:
        patient, number = frame.name.split("_")
        save(out / patient / f"{number}.jpg", frame.image)
        save(out / patient / "Masks" / f"{number}.png", frame.mask)
    write(out / "labels.txt", "__ignore__\n_background_\ngallbladder\ntool\n")


EXACT = [cvat_coco, cvat_coco_packed, labelme_masks, cvat_masks, cvat_indices, cvat_two_tasks]
EXACT += [cvat_xml, pascal_voc, roboflow_masks, beside_masks]
POLYGONS = [label_studio, roboflow_coco, labelme, yolo, yolo_label_studio]


def check(capsys, *arguments):
    code = main(["check", *map(str, arguments), "--json"])
    return code, json.loads(capsys.readouterr().out)


def masks_of(folder, **source):
    catalog = list_labelled(Source(path=folder, **source))
    assert not catalog.errors
    return [read_scene(catalog, item).mask for item in catalog.items]


@pytest.mark.parametrize("tool", EXACT + POLYGONS)
def test_every_tool_gives_the_same_labels(tmp_path, frames, tool, capsys):
    tool(tmp_path, frames)
    catalog = list_labelled(Source(path=tmp_path))
    assert catalog.table.classes == {name: index for index, name in enumerate(NAMES)}
    assert all(item.companions for item in catalog.items)
    agreement = np.mean(np.array(masks_of(tmp_path)) == [frame.mask for frame in frames])
    assert agreement == 1 if tool in EXACT else agreement > 0.985
    code, found = check(capsys, tmp_path)
    assert (code, found["items"], found["labelled"]) == (0, 4, 4)
    assert len(list_frames(Source(path=tmp_path)).items) == 4


def test_masks_with_no_table_are_counted_but_are_no_frames(tmp_path, frames, capsys):
    beside_masks(tmp_path, frames)
    (tmp_path / "labels.txt").unlink()
    code, found = check(capsys, tmp_path)
    assert (code, found["items"], found["labelled"]) == (0, 4, 4)
    assert "no label table" in found["skipped"][-1]["reason"]


def test_frames_in_a_folder_named_like_masks_are_frames(tmp_path, frames):
    put_images(frames, tmp_path / "segmentation/op1/{}.jpg")
    put_images(frames, tmp_path / "op2/label_{}.jpg")
    assert len(list_frames(Source(path=tmp_path)).items) == 8


def test_frames_that_were_never_opened_are_not_taken_for_empty(tmp_path, frames, capsys):
    cvat_coco(tmp_path, frames)
    content = coco(frames, "{}.png", "runs")
    for annotated, labelled in ((3, 4), (1, 1)):
        kept = [one for one in content["annotations"] if one["image_id"] < annotated]
        write(tmp_path / "annotations/instances_default.json", content | {"annotations": kept})
        code, found = check(capsys, tmp_path)
        assert (code, found["items"], found["labelled"]) == (0, 4, labelled)
        assert len(found["skipped"]) == 4 - labelled


def test_shapes_lie_in_order_but_none_is_hidden(tmp_path, frames):
    put_images(frames[:1], tmp_path / "a.png")
    boxes = {"tool": (20, 30), "liver": (10, 60), "fat": (50, 90), "__ignore__": (100, 110)}
    shapes = [
        {"label": name, "shape_type": "rectangle", "points": [[b, b], [a, a]]}
        for name, (a, b) in boxes.items()
    ]
    write(tmp_path / "a.json", {"shapes": shapes})
    [mask] = masks_of(tmp_path, labels={"background": 0, "tool": 7, "liver": 8, "fat": 9})
    assert mask.diagonal()[[5, 15, 25, 55, 105]].tolist() == [0, 8, 7, 9, 255]


def test_an_absent_class_is_named(tmp_path, frames, capsys):
    cvat_coco(tmp_path, [replace(frame, mask=frame.mask % 2) for frame in frames])
    assert check(capsys, tmp_path)[1]["notes"] == ["no mask has a pixel of tool"]


def test_masks_of_0_and_255_are_not_taken_for_ignored(tmp_path, frames, capsys):
    replace(frames[0], mask=np.uint8(frames[0].mask > 0) * 255).write(tmp_path)
    write(tmp_path / "classes.json", {"background": 0, "tool": 1})
    code, found = check(capsys, tmp_path)
    assert code == 2
    assert "`tool: 255`" in found["errors"][0]["reason"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"categories"', "", "not valid JSON, at line 1"),
        ('"categories"', '"kinds"', "lacks entries"),
        ('"width": 224', '"width": 448', "was drawn on 448x128"),
        ('"counts": [', '"counts": [7, ', "cannot be drawn"),
    ],
)
def test_a_damaged_coco_file_is_an_error(tmp_path, frames, capsys, old, new, message):
    cvat_coco(tmp_path, frames)
    file = tmp_path / "annotations/instances_default.json"
    file.write_text(file.read_text().replace(old, new))
    code, found = check(capsys, tmp_path)
    assert (code, found["errors"][0]["file"]) == (2, str(file))
    assert message in found["errors"][0]["reason"]


def test_what_is_not_used_is_listed(tmp_path, frames, capsys):
    cvat_coco(tmp_path, frames)
    (tmp_path / "images/default/op0_0000.png").unlink()
    boxes = coco(frames, "{}.png")
    boxes["annotations"] = [one | {"segmentation": []} for one in boxes["annotations"]]
    write(tmp_path / "boxes.json", boxes)
    write(tmp_path / "scan.dcm", "")
    code, found = check(capsys, tmp_path)
    assert (code, found["labelled"]) == (0, 3)
    listed = sorted(one["file"].removeprefix(f"{tmp_path}/") for one in found["skipped"])
    assert listed == ["annotations/instances_default.json, op0_0000.png", "boxes.json", "scan.dcm"]


def test_two_files_for_one_image_need_a_choice(tmp_path, frames, capsys):
    cvat_coco(tmp_path, frames)
    write(tmp_path / "corrected.json", coco(frames, "{}.png"))
    assert check(capsys, tmp_path)[0] == 2
    assert len(masks_of(tmp_path, exclude=["annotations"])) == 4
