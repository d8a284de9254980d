"""One run of the smoke study, which the workflow's tests share."""

import json
from dataclasses import replace

import pytest
import yaml
from helpers import SMOKE, save, snakemake, write_labelled

from surgsynth.cli import main

PATIENT = "Müller [1954]"
RIVALS = yaml.safe_load(SMOKE.read_text())["methods"][4:]
IMAGE_COUNTS = dict.fromkeys(RIVALS, 4) | {"recolored": 8, "cd1": 8, "cd4": 5, "lapmunit": 8}
IMAGE_COUNTS |= {"painted": 8}
OWN_DATA = {
    "domains": {
        "phantom": None,
        "clinic": {
            "frames": f"data/{PATIENT}/frames",
            "labelled": {
                "path": f"data/{PATIENT}/labelled",
                "split": {"val": ["Müller4", "Müller5"]},
            },
            "scenes": "data/scenes",
            "classes": {"gallbladder": {}, "<i>tool</i>": {"real": "tool", "scenes": "tool"}},
        },
    }
}


@pytest.fixture(scope="session")
def folder(tmp_path_factory, pictures):
    """A working folder in which the smoke study has run, on a user's own data."""
    folder = tmp_path_factory.mktemp("smoke") / "working folder"
    main(["init", str(folder)])
    data = folder / "data" / PATIENT
    for n, picture in enumerate(pictures[:6]):
        save(data / "frames" / "2024" / f"Müller{n % 2}" / f"{n}.jpg", picture.image)
    labelled = [replace(p, name=f"Müller{2 + n // 2}_{n}") for n, p in enumerate(pictures[6:14])]
    write_labelled(data / "labelled", labelled)
    write_labelled(folder / "data" / "scenes", pictures[14:22])
    (folder / "own.yaml").write_text(json.dumps(OWN_DATA))
    before = stamps(folder / "data")
    done = snakemake(folder, "all", "sweep", "clips", "--cores", 2, study=(SMOKE, "own.yaml"))
    (folder / "terminal.txt").write_text(done.stdout)
    assert stamps(folder / "data") == before
    return folder


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
