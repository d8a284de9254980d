"""What `check` and `translate` take, and how they word mistakes."""

import json
import shutil

import pytest

from surgsynth.cli import main
from surgsynth.config.load import read_study
from surgsynth.data.labels import LabelTable
from surgsynth.datasets.record import DatasetRecord
from surgsynth.diffusion.folder import ModelInfo

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_study_as_editors_save_it(tmp_path, encoding):
    text = "# Étude\r\ndomains:\r\n\tours:\r\n\t\tframes:\xa0vidéos \r\n"
    (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
    assert str(read_study([tmp_path / "s.yaml"]).domains["ours"].frames[0].path) == "vidéos"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "sep=;\nOur classes;;\n\nValue;Name;\n0;background;\n1,0;Vésicule;\n;;\n"),
        ("t.csv", 'id,label,R,G,B\n7,background,0,0,0\n8,"vésicule",1,1,1'),
        ("t.txt", "name\tvalue\nbackground\t0\nvésicule\t1\n"),
        ("t.txt", "0 background\n1 vésicule\n"),
        ("t.yaml", "names:\n  0: background\n  1: vésicule"),
        ("t.json", '{"background": 0, "vésicule": "1"}'),
    ],
)
def test_a_label_table_as_spreadsheets_save_it(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert LabelTable.read(tmp_path / name) == LabelTable.parse(
        {"background": 0, "vésicule": 1}, ""
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("finetune: {stepz: 3}", "finetune.stepz: unknown key; did you mean `steps`?"),
        ("recolor: {x: 3}", "recolor.x: unknown key; the keys here are enabled, maps, "),
        ("finetune: 3", "finetune: should be `key: value` lines, not 3"),
        ("translate: {guidance: 99}", "translate.guidance: keep it within"),
        ("finetune: {batch_size: 3, accumulate: 2}", "finetune.batch_size: must divide"),
        ("seed: 1\n  size: 2", "is not valid YAML at line 2: check the indentation"),
        ('base: "C:\\Users\\me"', "is not valid YAML at line 1: a backslash"),
    ],
)
def test_an_error_names_the_file_that_holds_the_key(tmp_path, capsys, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "base.yaml").write_text("domains: {a: {phantom: {}, classes: {tool: {}}}}")
    (tmp_path / "mine.yaml").write_text(text)
    (tmp_path / "last.yaml").write_text("translate: {strength: 0.4}")
    assert main(["check", "base.yaml", "last.yaml"]) == 0
    capsys.readouterr()
    assert main(["check", "base.yaml", "mine.yaml", "last.yaml", "--json"]) == 2
    [error] = json.loads(capsys.readouterr().out)["errors"]
    assert error["file"] == "mine.yaml"
    assert error["reason"].startswith(message)


def test_translate_runs_a_model_as_its_study_did(trained, scenes, tmp_path):
    model = tmp_path / "models" / "ours" / "student"
    shutil.copytree(trained / "student", model)
    ModelInfo.read(model).model_copy(update={"max_strength": 0.3}).write(model)

    def settings(out):
        assert (
            main(["translate", "--model", str(model), "--scenes", str(scenes), "--out", str(out)])
            == 0
        )
        recipe = DatasetRecord.read(out).recipe
        return recipe["translate"]["strength"], recipe["seed"], recipe["recolor"]["enabled"]

    (made := tmp_path / "datasets" / "ours" / "cd1").mkdir(parents=True)
    recipe = {"seed": 5, "translate": {"strength": 0.2}}
    DatasetRecord(method="cd1", images=1, seconds_per_image=1, recipe=recipe).write(made)
    assert settings(tmp_path / "in its study") == (0.2, 5, False)
    shutil.rmtree(made)
    assert settings(tmp_path / "alone") == (0.3, 0, True)
