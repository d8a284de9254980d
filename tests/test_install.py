"""From a wheel and from a git URL, outside the checkout."""

import shutil
import site
import sys

import pytest
from helpers import ROOT, images_in, planned_jobs, run, snakemake

pytestmark = pytest.mark.xdist_group("install")
# The demo study, cut down to seconds and to no download.
BRIEF = """
base: tiny
size: [64, 48]
domains: {phantom: {phantom: {videos: 3, frames_per_video: 2}}}
methods: [cd1]
downstream: {methods: null}
translate: {finish: false}
simulate: {scenes: 3}
finetune: {steps: 1}
control: {steps: 1}
distill: {steps: 1}
recolor: {maps: 1, samples: 16}
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info")
    for part in ("src", "rules", "envs", "config", "profiles"):
        shutil.copytree(ROOT / part, folder / part, symlinks=True, ignore=ignored)
    for file in ("pyproject.toml", "README.md", "Snakefile"):
        shutil.copy(ROOT / file, folder)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run(["git", *command], folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_elsewhere(repository, tmp_path, origin):
    pip = [sys.executable, "-m", "pip"]
    package = f"git+{repository.as_uri()}"
    if origin == "wheel":
        run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository], tmp_path)
        [package] = tmp_path.glob("*.whl")
    run([sys.executable, "-m", "venv", "--without-pip", "venv"], tmp_path)
    bin = tmp_path / "venv" / "bin"
    run([*pip, "--python", bin / "python", "install", "--no-deps", package], tmp_path)
    # The dependencies are borrowed, to save gigabytes. The checkout's own .pth is not read.
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    (bin / "snakemake").write_text('#!/bin/sh\nexec python -m snakemake "$@"\n')
    (bin / "snakemake").chmod(0o755)
    where = run(["python", "-c", "import surgsynth; print(surgsynth.__file__)"], tmp_path, bin=bin)
    assert where.stdout.startswith(str(packages))

    run(["surgsynth", "init", "work"], tmp_path, bin=bin)
    work = tmp_path / "work"
    assert (work / "slurm" / "config.yaml").is_file()
    assert (
        "exist already" in run(["surgsynth", "init", "work"], tmp_path, bin=bin, check=False).stdout
    )
    assert planned_jobs(work, study=["config/demo.yaml"], bin=bin)["report_page"] == 1
    (work / "brief.yaml").write_text(BRIEF)
    snakemake(work, "translate", study=["config/demo.yaml", "brief.yaml"], bin=bin)
    assert len(images_in(work / "results/demo/datasets/phantom/cd1")) == 3
    assert (packages / "surgsynth" / "report" / "page.jinja").is_file()
