import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import ROOT, SMOKE
from pydantic import BaseModel
from snakemake.iocontainers import Namedlist
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm.utils import set_gres_string

from surgsynth.cli import main
from surgsynth.config.load import read_study
from surgsynth.config.methods import METHODS
from surgsynth.config.sections import Section
from surgsynth.data.layout import FOLDER, Layout, load_layout
from surgsynth.diffusion.folder import ModelInfo
from surgsynth.errors import UserError
from surgsynth.paint.folder import PainterInfo
from surgsynth.workflow.plan import Plan
from surgsynth.workflow.preflight import fetch_models, needed_models, require_inputs
from surgsynth.workflow.resources import snakemake_resources

FULL = ROOT / "config" / "paper-study.yaml"


def test_a_study_saved_on_windows(tmp_path):
    text = "domains:\n  ours:\n    frames: ~/vidéos\nfinetune:\n  learning_rate: 1e-5\n"
    (tmp_path / "study.yaml").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    study = read_study([tmp_path / "study.yaml"])
    assert study.name == "study"
    assert study.finetune.learning_rate == 0.00001
    assert study.domains["ours"].frames[0].path == Path.home() / "vidéos"


def test_names_that_look_like_numbers_stay_names(tmp_path):
    split = "{val: [010, 2024_01, 2024-01-31], test: 7}"
    (tmp_path / "s.yaml").write_text(f"frames: {{path: a, split: {split}}}\nseed: 10_000")
    study = read_study([tmp_path / "s.yaml"])
    assert study.domains["real"].frames[0].split.val == ["010", "2024_01", "2024-01-31"]
    assert study.seed == 10_000


def test_a_later_file_overrides_and_can_drop_a_domain(tmp_path):
    (tmp_path / "mine.yaml").write_text("domains: {dsad: null}\nfinetune: {steps: 7}\n")
    study = read_study([FULL, tmp_path / "mine.yaml"])
    assert (study.name, list(study.domains)) == ("paper-study", ["cholec80", "cholect50"])
    assert (study.finetune.steps, study.finetune.accumulate) == (7, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"translate": {"strenght": 0.4}},
            "translate.strenght: unknown key; did you mean `strength`?",
        ),
        (
            {"translate": {"strength": 0}},
            "translate.strength: should be greater than or equal to 0.02, not 0",
        ),
        ({"translate": {"strength": 0.04}}, "each step needs 0.02"),
        ({"translate": {"guidance": 12}}, "keep it within distill.guidance, 4.5 to 7.5"),
        ({"translate": {"control": {"depth": 1}}}, "translate.control.depth: this base has flat"),
        (
            {"finetune": {"learning_rate": "nan"}},
            "finetune.learning_rate: should be a finite number",
        ),
        ({"finetune": {"accumulate": 3}}, "finetune.batch_size: must divide by accumulate x GPUs"),
        ({"resources": {"distill_train": {"gpus": 4}}}, "distill.batch_size: must divide"),
        ({"resources": {"finetune": {"gpus": 2}}}, "resources.finetune: no such rule"),
        ({"evaluate": {"split": "test"}}, "has no test video"),
        ({"downstream": {"labelled_videos": [5]}}, "has only 4 labelled training patients"),
        ({"frames": "."}, "would hold the results too"),
        ({"size": [100, 64]}, "size.0: should be a multiple of 8"),
        ({"methods": ["cd3"]}, "methods.0: should be one of simulated, "),
        ({"methods": ["cd2"]}, "downstream.methods: add cd1 to `methods` too"),
        ({"sweep": {"guidance": [2]}}, "sweep.guidance: keep it within"),
        ({"cut": {"crop": 128}}, "cut: crop is 128, and may be at most side, 64"),
        ({"lcsd": {"textures": "nowhere"}}, "lcsd.textures needs images"),
        ({"frames": str(ROOT / "docs")}, "lcsd needs `labelled` frames, or lcsd.textures"),
        ({"lapmunit": {"styles": 1, "style_image": "no.png"}}, "no.png: no such file"),
        ({"lapmunit": {"styles": 1, "style_image": "a.png", "frame_styles": True}}, "one style"),
        ({"name": "../elsewhere"}, "name: "),
    ],
)
def test_mistakes_are_named_with_their_fix(change, message):
    with pytest.raises(UserError, match=re.escape(message)):
        require_inputs(Plan(read_study([SMOKE], change)))


def test_a_study_extends_another_and_shares_its_results(tmp_path):
    study = read_study([ROOT / "config" / "endoscapes-cpu-baselines.yaml"])
    assert (study.name, study.base) == ("endoscapes-cpu", "small")
    assert set(study.methods) == set(METHODS) - {"paper1", "draft"}
    (tmp_path / "loop.yaml").write_text("extends: loop.yaml")
    with pytest.raises(UserError, match="extends itself"):
        read_study([tmp_path / "loop.yaml"])


def test_a_key_given_twice_is_refused(tmp_path):
    (tmp_path / "twice.yaml").write_text("translate: {strength: 0.3}\nseed: 1\ntranslate: {}\n")
    with pytest.raises(UserError, match="`translate` is given twice"):
        read_study([SMOKE, tmp_path / "twice.yaml"])


def test_one_message_lists_every_missing_folder_and_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(UserError) as caught:
        require_inputs(Plan(read_study([FULL])))
    lines = str(caught.value).splitlines()[1:]
    wanted = ["cholec80", "cholecseg8k", "pfeiffer", "cholect50", "dsad", "sisvse", "mobilenetv3"]
    wanted += [
        "stable-diffusion-v1-5",
        "softedge",
        "sd15_tile",
        "sd15_depth",
        "Inception",
        "clip-vit",
        "VGG",
        "resnet50",
        "dinov2-base",
        "sam2.1",
        "resnet18",
    ]
    assert len(lines) == len(wanted)
    assert all(name in line and "http" in line for name, line in zip(wanted, lines, strict=True))


def test_the_simulator_is_refused_where_it_lacks_the_organs():
    study = read_study([SMOKE], {"domains": {"phantom": {"classes": {"pancreas": {}}}}})
    with pytest.raises(UserError, match="the simulator has no class pancreas"):
        require_inputs(Plan(study))


def test_fetched_models_are_found_without_the_network(tmp_path, monkeypatch, capsys):
    """The downloads are mocked, with files where the real ones would put them."""

    def from_hub(name, file):
        repository = tmp_path / f"models--{name.replace('/', '--')}"
        for path in (repository / "refs" / "main", repository / "snapshots" / "0" / file):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("0")
        return str(path)

    def refuse(*_):
        raise OSError

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    downloads = ("huggingface_hub.hf_hub_download", "torch.hub.download_url_to_file")
    for name in downloads:
        monkeypatch.setattr(name, refuse)
    assert main(["fetch-models", str(FULL)]) == 2
    assert capsys.readouterr().err.count("cannot be downloaded") == 12
    monkeypatch.setattr(downloads[0], from_hub)
    monkeypatch.setattr(downloads[1], lambda _, path: Path(path).touch())
    assert main(["fetch-models", str(FULL)]) == 0
    for name in downloads:
        monkeypatch.setattr(name, refuse)
    fetch_models(read_study([FULL]))
    base = needed_models(read_study([FULL]))[1].fetch()
    assert (base / "unet" / "config.json").is_file()


def requests(resources, cluster=None):
    study = read_study([SMOKE], {"resources": resources, "cluster": cluster or {}})
    rules = ("finetune_train", "translate_shard", "recolor_fit")
    return [snakemake_resources(study, rule) for rule in rules]


def test_only_training_takes_several_gpus_on_one_node_with_memory_for_each():
    training, shard, colors = requests({"default": {"gpus": 4}}, {"account": "lab"})
    assert [rule.get("gpu") for rule in (training, shard, colors)] == [4, 1, None]
    assert (colors["slurm_partition"], colors["slurm_account"]) == ("cpu", "lab")
    assert training["nodes"] == 1
    assert training["mem_mb"](None, 1) == 4 * shard["mem_mb"](None, 1)
    assert requests({"finetune_train": {"gpus": 4, "mem_mb": 900}})[0]["mem_mb"](None, 1) == 900


def test_a_retry_asks_for_more_but_never_past_the_limit():
    training, shard, _ = requests({}, {"longest_minutes": 25})
    assert [shard["runtime"](None, attempt) for attempt in (1, 2, 3)] == [10, 20, 25]
    assert [training["runtime"](None, attempt) for attempt in (1, 2, 3)] == [10, 10, 10]
    assert training["mem_mb"](None, 2) > training["mem_mb"](None, 1)


@pytest.mark.parametrize(
    ("gpu", "options"),
    [
        ({"gpu_model": "a100"}, ["--gpus=a100:2", "--gpus=a100:1"]),
        ({"gres": "gpu"}, ["--gres=gpu:2", "--gres=gpu:1"]),
        ({"gres": "gpu:a100"}, ["--gres=gpu:a100:2", "--gres=gpu:a100:1"]),
        ({"gres": "gpu", "gpu_model": "v100"}, ["--gres=gpu:v100:2", "--gres=gpu:v100:1"]),
        ({"gres": "gpu:2"}, ["--gres=gpu:2", "--gres=gpu:1"]),
    ],
)
def test_the_plugin_submits_what_the_study_names(gpu, options):
    own = {"gpus": 2, "partition": "long", "qos": "slow"}
    wishes = {"gpu": gpu | {"constraint": "big&new", "qos": "fast"}, "finetune_train": own}
    parts = dict.fromkeys(["run_uuid", "slurm_logfile", "comment_str", "account", "partition"], "")
    commands = []
    for request in requests(wishes):
        values = {
            key: value(None, 1) if callable(value) else value for key, value in request.items()
        }
        job = SimpleNamespace(resources=Namedlist(fromdict=values), threads=1)
        command = get_submit_command(job, parts | {"workdir": ""}) + set_gres_string(job)
        commands.append(" ".join([command, values["slurm_partition"]]))
    training, shard, colors = commands
    assert training.endswith(f"--cpus-per-task=1 {options[0]} long")
    assert shard.endswith(f"--cpus-per-task=1 {options[1]} gpu")
    assert "-C 'big&new' --qos=slow" in training
    assert "--qos=fast" in shard
    assert not re.search("gpu|qos|-C", colors)


def test_the_default_study_is_our_methods_and_the_papers_has_the_rivals():
    usual, papers = read_study([FULL.with_name("config.yaml")]), read_study([FULL])
    assert usual.methods == ["simulated", "recolored", "painted", "cd1", "cd2", "cd4"]
    assert set(papers.methods) == set(METHODS) - {"paper1", "draft", "painted"}
    assert not (papers.paints or papers.translate.blend)


def test_the_shipped_studies_and_layouts_are_valid():
    for file in (ROOT / "config").glob("*.yaml"):
        assert read_study([SMOKE, file] if file.stem == "paper" else [file]).domains
    for file in FOLDER.glob("*.yaml"):
        assert load_layout(file.stem).images


def test_every_setting_is_documented():
    def models(model: type[BaseModel]):
        return [model, *(deeper for sub in model.__subclasses__() for deeper in models(sub))]

    docs = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    words = set(re.findall(r"\w+", " ".join(re.findall("`(.+?)`", docs))))
    assert Layout in models(Section)
    keys = {
        key
        for model in models(Section)
        if model not in (ModelInfo, PainterInfo)
        for key in model.model_fields
    }
    assert keys - words == set()
