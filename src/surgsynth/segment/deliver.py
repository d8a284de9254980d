"""A trained model as users get it: a folder that needs nothing else, with a card."""

import shutil
from pathlib import Path

import numpy as np

from surgsynth import hub
from surgsynth.datasets.credits import model_title
from surgsynth.segment.info import BACKBONE, ONNX, SNAP, WEIGHTS, SegmenterInfo
from surgsynth.text import escape_markdown


def deliver_model(trained: Path, credits: list[str], out: Path, scores: Path | None = None) -> None:
    info = SegmenterInfo.read(trained)
    out.mkdir(parents=True)
    for file in (WEIGHTS, ONNX) if info.architecture == "fast" else (WEIGHTS,):
        shutil.copyfile(trained / file, out / file)
    if info.architecture == "labeller":
        for name, part in ((info.encoder, BACKBONE), (info.snap, SNAP)):
            if name and name not in hub.RANDOM_VITS:
                _copy_pretrained(hub.transformers_model(name), out / part)
    titles = {"encoder": model_title(info.encoder), "snap": info.snap and model_title(info.snap)}
    info.model_copy(update=titles).write(out)
    (out / "README.md").write_text(_card(info, credits, scores), encoding="utf-8")


def _copy_pretrained(model: hub.Pretrained, out: Path) -> None:
    out.mkdir()
    for file in model.files:
        shutil.copyfile(model.fetch() / file, out / file)


def _card(info: SegmenterInfo, credits: list[str], scores: Path | None) -> str:
    is_fast, count = info.architecture == "fast", info.labelled_patients
    teachers = "frames that a model labelled" if is_fast else "synthetic images and its own labels"
    masks = f"the real masks of {count} patient{'s' * (count > 1)}" if count else "no real mask"
    sections = [
        f"# {'Segmenter' if is_fast else 'Labeller'} for laparoscopic frames",
        "**For research only.** It is not a medical device, and must not guide an operation or "
        "the care of a patient.",
        f"It learnt from {teachers}, and from {masks}. Patients' frames shaped its weights, which "
        "have had no privacy audit. On other cameras or operations it may fail without a sign.",
        "## Use",
        "```bash\nsurgsynth predict --model THIS_FOLDER video.mp4 --out masks\n```",
        "It learnt at {}x{} pixels.".format(*info.size) + _ONNX_NOTE * is_fast,
        "## Classes and scores",
        *_class_table(info, scores),
        "## Licences",
        "It derives from the following, whose terms it inherits.",
        "\n".join(f"- {escape_markdown(credit)}" for credit in credits),
    ]
    return "\n\n".join(sections) + "\n"


_ONNX_NOTE = (
    " `model.onnx` takes `image`: RGB bytes shaped (images, height, width, 3), resized to about "
    "that size. It gives `probabilities`, shaped (images, classes, rows, columns). Resize them to "
    "the frame, and take the likeliest class. `surgsynth.json` has the preprocessing that "
    "`model.safetensors` needs."
)


def _class_table(info: SegmenterInfo, scores: Path | None) -> list[str]:
    dice = np.full(len(info.classes), np.nan)
    note = "It was not scored, because the study has no labelled frames."
    if scores:
        measured = np.load(scores)
        dice, cases = measured["dice"], measured["cases"]
        note = f"Dice is over {len(cases)} frames of {len(set(cases))} held-out patients."
    cells = ["" if np.isnan(value) else f"{value:.3f}" for value in dice]
    rows = [f"| {n} | {escape_markdown(name)} | {cells[n]} |" for name, n in info.classes.items()]
    return ["\n".join(["| Index | Class | Dice |", "| ---: | --- | ---: |", *rows]), note]
