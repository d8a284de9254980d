"""The training frames with the labeller's masks: a data set that must stay private."""

import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd

from surgsynth.data.images import opened, write_png
from surgsynth.data.store import FrameStore
from surgsynth.datasets.credits import model_title
from surgsynth.datasets.record import DatasetRecord
from surgsynth.files import write_json
from surgsynth.progress import in_threads, progress
from surgsynth.runtime import Runtime
from surgsynth.segment.bank import Bank
from surgsynth.segment.labeller import Labeller
from surgsynth.segment.masks import confidence_of, mask_at


def label_frames(labeller: Path, frames: Path, tokens: Path, out: Path, runtime: Runtime) -> None:
    model, bank, store = Labeller(labeller, runtime), Bank([tokens]), FrameStore(frames / "train")
    started, info = time.perf_counter(), model.info
    (out / "images").mkdir(parents=True)

    def write(job: tuple[int, np.ndarray]) -> tuple[object, ...]:
        number, probabilities = job
        file = store.image_file(number)
        with opened(file) as image:
            shape = image.size
        shutil.copyfile(file, out / "images" / file.name)
        write_png(out / "masks" / file.name, mask_at(probabilities, shape))
        paths = f"images/{file.name}", f"masks/{file.name}"
        return file.stem, *paths, *shape, store.cases[number], confidence_of(probabilities)

    jobs = ((n, model.read_file(store.image_file(n), bank)) for n in range(len(store)))
    rows = progress(in_threads(write, jobs, runtime.threads), "label frames", len(store))
    columns = ["frame", "image", "mask", "width", "height", "patient", "confidence"]
    pd.DataFrame(rows, columns=columns).round(4).to_csv(out / "manifest.csv", index=False)
    write_json(out / "classes.json", info.classes)
    DatasetRecord(
        method="model_labelled",
        images=len(store),
        seconds_per_image=(time.perf_counter() - started) / len(store),
        recipe={
            "backbone": model_title(info.encoder),
            "snap": info.snap and model_title(info.snap),
        },
        real_content="frames",
        masks_from="model",
        labelled_patients=info.labelled_patients,
    ).write(out)
