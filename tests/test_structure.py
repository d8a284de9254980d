"""Imports run one way, paths are spelled once, and fingerprints see what they should."""

import ast
import re
import shutil
from graphlib import TopologicalSorter

import pytest
from helpers import ROOT

from surgsynth.workflow import fingerprint

PACKAGE = ROOT / "src" / "surgsynth"


def imports_by_module():
    files = {
        ".".join(f.relative_to(PACKAGE).with_suffix("").parts): f for f in PACKAGE.rglob("*.py")
    }
    return {
        module: {
            name
            for node in ast.walk(ast.parse(file.read_bytes()))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("surgsynth")
            for full in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
            if (name := full.removeprefix("surgsynth.")) in files
        }
        for module, file in files.items()
    }


def test_no_circle_between_modules_or_packages():
    modules, packages = imports_by_module(), {}
    for module, imported in modules.items():
        own = module.partition(".")[0]
        packages.setdefault(own, set()).update(
            {name.partition(".")[0] for name in imported} - {own}
        )
    for graph in (modules, packages):
        assert set(TopologicalSorter(graph).static_order()) == set(graph)
    assert "training" not in packages["evaluate"]
    assert "datasets" not in packages["translate"]


def test_results_paths_are_spelled_in_one_module():
    files = [*(ROOT / "rules").glob("*.smk"), *(PACKAGE / "workflow").glob("*.py")]
    spelling = re.compile(r"\bresults/|/(work|models|datasets|private|figures|tables)/")
    assert [file.name for file in files if spelling.search(file.read_text())] == ["paths.py"]


STAGES = ["translate.consistency", "diffusion.base", "evaluate.features", "baselines.gan"]


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("config/sections.py", '"edges": 0.5', '"edges": 0.6', ["translate.consistency"]),
        ("hub.py", "sd-vae-ft-mse", "sd-vae-ft-ema", ["diffusion.base"]),
        ("hub.py", "patch14-336", "patch14", ["evaluate.features"]),
        ("config/study.py", "sd15_tile", "sd15_other", ["translate.consistency", "diffusion.base"]),
        ("config/sections.py", "= 4000", "= 4001", []),
        ("fast_layers/winograd.py", "import numpy", "import os, numpy", []),
        ("training/convolution.py", "FEWEST_TILES = 48", "FEWEST_TILES = 50", []),
        ("training/loop.py", "PREVIEWS = 5", "PREVIEWS = 6", ["baselines.gan"]),
    ],
)
def test_an_edit_changes_the_fingerprints_of_its_users(
    tmp_path, monkeypatch, file, old, new, changed
):
    def digests(package):
        monkeypatch.setattr(fingerprint, "PACKAGE", package)
        for cached in (fingerprint._parse, fingerprint._read_module, fingerprint._read_definition):
            cached.cache_clear()
        return list(map(fingerprint.code_digest, STAGES))

    copy = shutil.copytree(
        PACKAGE, tmp_path / "copy", ignore=shutil.ignore_patterns("template", "*.pyc")
    )
    assert old in (copy / file).read_text()
    (copy / file).write_text((copy / file).read_text().replace(old, new))
    after, before = digests(copy), digests(PACKAGE)
    assert [s for s, a, b in zip(STAGES, after, before, strict=True) if a != b] == changed
