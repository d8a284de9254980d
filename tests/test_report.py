import pandas as pd
import pytest

from surgsynth.evaluate.results import COLUMNS, GAIN, HIGH, LOW
from surgsynth.report.answer import answers
from surgsynth.report.tables import build_tables, read_metrics

AWKWARD = "=fat_1 & <b>50%|"


@pytest.fixture
def metrics(tmp_path):
    def build(gain=(0.1, 0.02, 0.18)):
        kid = {"real": 0.1, "simulated": 9, "cd1": 4}
        rows = [("quality", method, "", "KID", 0, value) for method, value in kid.items()]
        dice = {"real_plain@3": 0.5, "real_long@3": 0.6, "cd1_then_real@3": 0.7}
        for method, mean in dice.items():
            for seed, offset in enumerate((-0.01, 0, 0.01)):
                values = {
                    "Dice": mean + offset,
                    f"Dice: {AWKWARD}": mean,
                    "Videos": 10,
                    "Hausdorff": mean,
                }
                rows += [("downstream", method, "upernet", k, seed, v) for k, v in values.items()]
        for metric, value in zip((GAIN, LOW, HIGH), gain, strict=True):
            rows.append(("downstream", "cd1_then_real@3", "upernet", metric, None, value))
        pd.DataFrame([("NA", *row) for row in rows], columns=COLUMNS).to_csv(
            tmp_path / "m.csv", index=False
        )
        return read_metrics(tmp_path / "m.csv")

    return build


def test_the_best_is_bold_and_real_frames_do_not_compete(metrics):
    quality, _, downstream, _ = build_tables(metrics())
    assert "| KID ↓ |" in quality.markdown()
    assert "| NA | real | 0.100 |" in quality.markdown()
    assert "| NA | cd1 | **4.000** |" in quality.markdown()
    assert r"Dice $\uparrow$" in downstream.latex()
    assert r"cd1, then real & \textbf{0.700 $\pm$ 0.010}" in downstream.latex()
    assert r"\textbf{0.5 $\pm$ 0.0}" in downstream.latex()
    assert "+0.100 (+0.020, +0.180)" in downstream.latex()
    last = downstream.frame().iloc[-1]
    assert (last["Dice sd"], last["Dice gain low"]) == pytest.approx((0.01, 0.02))


def test_names_stay_text(metrics):
    per_class = build_tables(metrics())[3]
    assert r"=fat\_1 \& \textless{}b\textgreater{}50\%\textbar{}" in per_class.latex()
    assert r"=fat\_1 \& \<b\>50%\|" in per_class.markdown()
    assert set(per_class.frame()["Class"]) == {f"'{AWKWARD}"}


@pytest.mark.parametrize(
    ("gain", "verdict"),
    [
        ((0.1, 0.02, 0.18), "Yes, it helped."),
        ((0.1, -0.01, 0.2), "No clear effect."),
        ((-0.1, -0.2, -0.01), "No, it did harm."),
        ((0.1, None, None), "Unknown"),
    ],
)
def test_the_answer_follows_the_interval(metrics, gain, verdict):
    [answer] = answers(metrics(gain), "NA", "cd1_then_real")
    assert answer.startswith(verdict)
    assert "0.700 Dice when it trains on cd1, then real, and 0.600 at best" in answer


def test_without_labels_the_report_says_that_it_cannot_tell(metrics):
    quality_only = metrics().query("table == 'quality'")
    assert "cannot tell" in answers(quality_only, "NA", "cd1_then_real")[0]
    assert [len(table.rows) for table in build_tables(quality_only)] == [3, 0, 0, 0]
