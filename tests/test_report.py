import pandas as pd
import pytest

from surgsynth.config.rows import Run
from surgsynth.evaluate.results import COLUMNS, GAIN, HIGH, LOW
from surgsynth.report.answer import answers, segmenter_score, setbacks, translation_answers
from surgsynth.report.tables import build_tables, read_metrics

DELIVERED = Run("segmenter", "taught", "all", 0)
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
    _, quality, _, downstream, _ = build_tables(metrics())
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
    per_class = build_tables(metrics())[4]
    assert r"=fat\_1 \& \textless{}b\textgreater{}50\%\textbar{}" in per_class.latex()
    assert r"=fat\_1 \& \<b\>50%\|" in per_class.markdown()
    assert set(per_class.frame()["Class"]) == {f"'{AWKWARD}"}


@pytest.mark.parametrize(
    ("gain", "verdict"),
    [
        ((0.1, 0.02, 0.18), "Yes, it helped."),
        ((0.1, -0.01, 0.2), "No clear effect."),
        ((-0.1, -0.2, -0.01), "No, it did harm."),
        ((0.1, None, None), "No verdict"),
    ],
)
def test_the_answer_follows_the_interval(metrics, gain, verdict):
    [answer] = answers(metrics(gain), "NA", "cd1_then_real")
    assert answer.startswith(verdict)
    assert "0.700 Dice when it trains on cd1, then real, and 0.600 at best" in answer


def test_without_labels_the_report_says_that_it_cannot_tell(metrics):
    quality_only = metrics().query("table == 'quality'")
    assert "cannot tell" in answers(quality_only, "NA", "cd1_then_real")[0]
    assert [len(table.rows) for table in build_tables(quality_only)] == [0, 3, 0, 0, 0]
    assert "no score" in segmenter_score(quality_only, "NA", DELIVERED)


def test_a_metric_that_had_too_few_images_says_so(metrics):
    quality = metrics().query("table == 'quality'").copy()
    quality.loc[quality["method"] == "cd1", "value"] = float("nan")
    assert "| NA | cd1 | too few images |" in build_tables(quality)[1].markdown()


def test_the_opening_gives_the_delivered_models_score_and_not_the_best():
    dice = {("taught@all", 0): 0.8, ("taught@all", 1): 0.9, ("with_scenes@all", 0): 0.85}
    dice |= {("with_scenes@0", 0): 0.6, ("with_scenes@0", 1): 0.7}
    rows = [("d", "segmenter", row, "", "Dice", seed, v) for (row, seed), v in dice.items()]
    rows.append(("d", "segmenter", "taught@all", "", "Videos", 0, 4))
    sentence = segmenter_score(pd.DataFrame(rows, columns=COLUMNS), "d", DELIVERED)
    assert (
        "scores 0.800 Dice on 4 held-out patients, and the labeller that taught it 0.850"
        in sentence
    )
    assert sentence.endswith("With no real mask, the labeller scores 0.650.")


def test_the_report_says_how_translation_compares_with_the_scenes():
    def rows(table, metric, values, model=""):
        return [("a", table, name, model, metric, 0, value) for name, value in values.items()]

    dice = {"simulated_only@0": 0.7, "painted_only@0": 0.8, "cut_only@0": 0.6}
    gain = {"Dice gain": 0.1, "Dice gain, low": 0.04, "Dice gain, high": 0.16, "Videos": 5}
    measured = rows("quality", "KID (x)", {"simulated": 2, "painted": 1, "cd1": 3, "real": 0})
    measured += rows("downstream", "Dice", dice, "upernet")
    for metric, value in gain.items():
        measured += rows("downstream", metric, {"painted_only@0": value}, "upernet")
    metrics = pd.DataFrame(measured, columns=COLUMNS)
    assert [text.partition(": ")[2] for text in setbacks(metrics, "a")] == [
        "cd1 (3.000).",
        "cut (0.600).",
    ]
    assert not setbacks(metrics[~metrics["method"].str.startswith("simulated")], "a")
    assert not setbacks(metrics[metrics["method"].isin(["simulated", "painted"])], "a")
    [answer] = translation_answers(metrics, "a", "painted_then_mixed")
    assert answer.startswith("Yes, it helped.")
    assert "0.700 on the untranslated scenes: +0.100" in answer
    assert not translation_answers(metrics, "a", "simulated_then_mixed")
