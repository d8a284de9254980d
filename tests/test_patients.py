"""Files are grouped by patient, and a patient is in one split."""

import json
import re
from dataclasses import replace

import pandas as pd
import pytest
from helpers import CPU, save, write_labelled

from surgsynth.cli import main
from surgsynth.config.prepare import Prepare
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_frames
from surgsynth.data.prepare import prepare_frames
from surgsynth.data.splits import divide_frames
from surgsynth.data.store import FrameStore

NAMES = ["Smith", "Jones", "Müller", "Okafor", "Tanaka"]
# {p} is the patient's number, {name} their name, and {k} the piece of the recording.
NAMINGS = [
    "PATIENT_{p}/Ch1_00{k}.mp4",
    "op{p}_part{k}/100.jpg",
    "op{p}_00-1{k}-20.jpg",
    "patient{p}/clip{k}/1.jpg",
    "op{p}_part{k}.mp4",
    "op{p}-{k}.mp4",
    "case {p} ({k}).mov",
    "Case_00{p}_{k}of3.avi",
    "202{k}/P00{p}.mp4",
    "2024/03/{name}/{k}.mp4",
    "export 7/{name}/video{k}.mp4",
    "cam{k}/op{p}/1.png",
    "cam{k}/{name}.mp4",
    "site{k}/Opération {p}/1.png",
    "{name}/VID00{k}.mp4",
    "{name}/p{k}.mp4",
    "{name}_{k}.mp4",
    "{name}{k}.mp4",
    "{name} Teil {k}/1.jpg",
    "{name}_20240305_1{k}1500.mp4",
    "lapchole_{name}_{k}.mp4",
    "part{k}_{name}.mp4",
    "{name}_00h1{k}m20s.png",
    "2024030{p}_1{k}1500.mp4",
    "2024-03-0{p}_1{k}-15-00.mp4",
    "2024-03-0{p}/recording{k}.mp4",
    "VID_2024030{p}_1{k}1500.mp4",
    "video0{p}_{k}.mp4",
    "video0{p}/video0{p}_0{k}080/frame_1.png",
    "447{p}/{k}.mp4",
    "202{p}/00{k}.mp4",
    "{p}_{k}_0001.png",
    "A1{p}_seg{k}/1.png",
    "stills/op{p}_t{k}.5s.png",
    "selected/case{p}_clip{k}_frame_0001.png",
    "train/{name}_mp4-000{k}_jpg.rf.0a{p}f{k}.jpg",
]


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def five_patients(folder, naming):
    truth = {
        naming.format(p=p, name=name, k=k): p for p, name in enumerate(NAMES, 1) for k in (1, 2, 3)
    }
    touch(folder, *truth)
    return truth


def labelled_source(folder, names, **keys):
    files = [f"{kind}/{name}.png" for name in names for kind in ("images", "masks")]
    return Source(path=touch(folder, *files), **keys)


@pytest.mark.parametrize("naming", NAMINGS)
def test_the_pieces_of_a_recording_are_one_patient(tmp_path, naming):
    truth = five_patients(tmp_path, naming)
    catalog = list_frames(Source(path=tmp_path))
    assert len({(truth[i.relative], i.patient) for i in catalog.items}) == 5
    assert len(catalog.patients) == 5
    name = catalog.patients[1]
    items = list_frames(Source(path=tmp_path, split={"val": [name]})).items
    assert {item.patient for item in items if item.split == "val"} == {name}


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ("Ch1_001.mp4 Ch1_002.mp4 Ch2_001.mp4", 1),
        ("GH010123.MP4 GH020123.MP4", 1),
        ("Smith_001.mp4 Smith_002.mp4", 1),
        ("Smith_a.mp4 Smith_b.mp4", 1),
        ("Smith_dissection.mp4 Smith_clipping.mp4 Jones.mp4", 2),
        ("op1a.mp4 op1b.mp4 op2.mp4 backup/OP_01.mp4", 2),
        ("a.mp4 a_copy.mp4 old/a.mp4 b.mp4", 2),
        ("video01.mp4 video02.mp4 video_3.mp4", 3),
        ("patient_a/1.png patient_b/1.png", 2),
        ("p1/1.png p2/1.png p10/1.png", 3),
    ],
)
def test_doubt_is_settled_by_merging(tmp_path, files, count):
    assert len(list_frames(Source(path=touch(tmp_path, *files.split()))).patients) == count


@pytest.mark.parametrize("entry", ["2", "2-2", "op2", "OP_02", "op2_part1"])
def test_a_split_names_whole_patients(tmp_path, entry):
    five_patients(tmp_path, "op{p}_part{k}/1.jpg")
    items = list_frames(Source(path=tmp_path, split={"val": [entry]})).items
    assert [i.video for i in items if i.split == "val"] == [f"op2_part{k}" for k in (1, 2, 3)]


def test_a_pattern_overrides_the_guess(tmp_path):
    touch(tmp_path, "mon/1_ab.mp4", "mon/2_cd.mp4", "tue/3_ab.mp4")
    for pattern in (r"_(\w+)\.", r"(\d)_(?P<patient>\w+)", r"[a-d]{2}"):
        assert list_frames(Source(path=tmp_path, patient=pattern)).patients == ["ab", "cd"]
    [error] = list_frames(Source(path=tmp_path, patient="ab")).errors
    assert "finds no name in mon/2_cd.mp4" in error.reason


@pytest.mark.parametrize(
    ("held", "file"),
    [
        ("P005", "P005/Ch1_001.mp4"),
        ("P005", "2024/P005.mp4"),
        ("P005", "Dr Lee/patient_5_part2.mp4"),
        ("P005", "005.mp4"),
        ("Jane Doe", "doe_jane/1.mp4"),
        ("Smith", "tuesday/SMITH_2.mp4"),
        ("video20", "cholec80/video20.mp4"),
    ],
)
def test_a_held_out_patient_is_found_in_other_sources(tmp_path, held, file):
    names = [f"{held}/1", "P001/1"]
    labelled = labelled_source(tmp_path / "labelled", names, split={"val": held})
    frames = Source(path=touch(tmp_path / "frames", file, "P001/video5.mp4"))
    division = divide_frames([frames], labelled, 0.2)
    assert [item.relative for item in division.train] == ["P001/video5.mp4"]
    assert [(item.relative, item.split) for item in division.withheld] == [(file, "val")]


def test_a_source_may_be_one_patients_folder(tmp_path):
    frames = [Source(path=touch(tmp_path / f"P00{p}", "a.png", "b.mp4")) for p in (4, 5)]
    labelled = labelled_source(tmp_path / "labelled", ["P005_1", "P001_1"], split={"val": 5})
    assert {item.patient for item in divide_frames(frames, labelled, 0.2).train} == {"P004"}
    division = divide_frames(frames, None, 0.2)
    assert len(division.train) == len(division.held_out) == 2


@pytest.mark.parametrize("val", ["valid", "Validation", "val2017", "val_set"])
@pytest.mark.parametrize(
    "naming", ["op{p}_000{k}.jpg", "op{p}_mp4-000{k}_jpg.rf.9{p}e{k}.jpg", "{p}/{k}.jpg"]
)
def test_split_folders_are_respected(tmp_path, val, naming):
    for p, folder in zip("abcd", ["train", "train", val, "test"], strict=True):
        touch(tmp_path / folder, *(naming.format(p=p, k=k) for k in range(3)))
    division = divide_frames([Source(path=tmp_path)], None, 0.2)
    assert [item.relative.split("/")[0] for item in division.train] == ["train"] * 6
    assert [item.split for item in division.held_out] == ["val"] * 3 + ["test"] * 3


def test_nameless_frames_keep_their_folders_splits(tmp_path):
    touch(tmp_path, "train/frame_1.png", "train/frame_2.png", "valid/frame_3.png")
    division = divide_frames([Source(path=tmp_path)], None, 0.2)
    assert (len(division.train), len(division.held_out)) == (2, 1)


def test_cases_number_the_patients_across_sources(tmp_path, pictures):
    files = ["a/op10_part1", "a/op9_part1", "a/op9_part2", "b/Op 10", "b/op2"]
    for file, picture in zip(files, pictures, strict=False):
        save(tmp_path / file / "1.png", picture.image)
    sources = [Source(path=tmp_path / name, split={}) for name in "ab"]
    prepare_frames(sources, None, (64, 48), Prepare(), tmp_path / "out", CPU)
    origins = pd.read_csv(tmp_path / "out" / "train" / "index.csv")["origin"]
    assert [int(re.findall(r"(?i)op ?(\d+)", o)[-1]) for o in origins] == [2, 9, 9, 10, 10]
    assert list(FrameStore(tmp_path / "out" / "train").cases) == [0, 1, 1, 2, 2]


def test_check_shows_the_grouping_and_the_splits(tmp_path, pictures, capsys):
    for n, picture in enumerate(pictures[:6]):
        save(tmp_path / "raw" / f"op{n // 2 + 1}_part{n % 2}" / "1.png", picture.image)
    frames = {"path": str(tmp_path / "raw"), "split": {"val": [2]}}
    study = tmp_path / "study.yaml"
    study.write_text(json.dumps({"methods": ["cd1"], "domains": {"own": {"frames": frames}}}))
    main(["check", str(study), "--sheets", str(tmp_path / "sheets")])
    shown = capsys.readouterr().out
    assert "train, 2 patients: op1 (2 videos), op3 (2 videos)" in shown
    assert "val, 1 patient: op2 (2 videos)" in shown
    for path in (study, tmp_path / "raw"):
        main(["check", str(path), "--json"])
        assert json.loads(capsys.readouterr().out)["patients"] == 3


def test_the_reference_holds_the_held_out_patients_unlabelled_frames_too(tmp_path, pictures):
    frames = [replace(pictures[n], name=f"op{n}_1") for n in (1, 2)]
    labelled = Source(path=write_labelled(tmp_path / "labelled", frames), split={"test": 2})
    for patient, n in ((1, 1), (2, 2), (2, 3), (2, 4), (2, 5)):
        save(tmp_path / "raw" / f"op{patient}" / f"{n}.png", pictures[n].image)
    for cap, count in ((None, 4), (2, 2)):
        out, settings = tmp_path / f"out{cap}", Prepare(max_frames_per_video=cap)
        prepare_frames([Source(path=tmp_path / "raw")], labelled, (64, 48), settings, out, CPU)
        assert list(FrameStore(out / "test").cases) == [0] * count
        assert len(FrameStore(out / "train")) == 1
