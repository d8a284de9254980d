import shutil

import numpy as np
from helpers import CPU, SHAPE, load

from surgsynth.bench.cases import recolor_case, translation_cases
from surgsynth.bench.run import measure
from surgsynth.config.sections import Recolor


def test_both_sides_do_the_same_work(trained, tmp_path, monkeypatch):
    from diffusers import UNet2DConditionModel

    shutil.copytree(trained / "teacher", tmp_path / "sd15")
    shutil.copytree(trained / "controlnet", tmp_path / "controlnet")
    seen, forward = [], UNet2DConditionModel.forward
    monkeypatch.setattr(
        UNet2DConditionModel, "forward", lambda *a, **k: seen.append(len(a[1])) or forward(*a, **k)
    )
    exact, together = translation_cases(tmp_path, tmp_path, SHAPE, CPU)
    # Together, our three step counts share their first step.
    expected = [
        (exact.ours, 1, 1),
        (exact.peer, 1, 1),
        (together.ours, 5, 3),
        (together.peer, 7, 3),
    ]
    for number, (side, steps, outputs) in enumerate(expected):
        seen.clear()
        (out := tmp_path / str(number)).mkdir()
        side.run(out)
        assert sum(seen) == steps * side.images
        shapes = [load(file).shape for file in out.rglob("*.png") if file.parent.name != "masks"]
        assert shapes == [(48, 64, 3)] * outputs * side.images


def test_the_table_has_the_fixed_columns(tmp_path):
    row = measure(
        recolor_case(tmp_path, SHAPE, 3, Recolor(maps=1, samples=16), CPU), tmp_path, 1, CPU
    )
    assert list(row)[:6] == ["case", "ours_s", "peer", "peer_s", "ratio", "device"]
    assert np.isclose(row["ratio"], row["peer_s"] / row["ours_s"])
