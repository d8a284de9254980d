"""Measures screening and the privacy audit on real frames, for docs/privacy.md.

python tests/safeguards.py FOLDER_OF_FRAMES_AND_VIDEOS ENDOSCAPES
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from disguises import audit_of, caught_shares
from helpers import save

from surgsynth.config.prepare import Prepare, Screening
from surgsynth.data.frames import FrameReader
from surgsynth.data.images import fit, read_rgb
from surgsynth.data.lens import is_blank
from surgsynth.segment.inputs import list_input

SIZE, COPIES = (896, 512), 150


def screening(folder):
    items = list_input(folder)
    for screen in (Screening(out_of_body=False, overlays=False), Screening()):
        reader, started = FrameReader(SIZE, Prepare(screen=screen), 1), time.process_time()
        kept = sum(1 for _ in reader.read(items))
        each = 1000 * (time.process_time() - started) / kept
        reasons = Counter(finding.reason.partition(" of ")[0] for finding in reader.skipped)
        print(f"{screen}: kept {kept} at {each:.0f} ms, painted {reader.sheet.masked}, {reasons}")


def audit(endoscapes, work):
    train, val = (
        [image for file in files if not is_blank(image := fit(read_rgb(file), SIZE))]
        for files in (sorted(endoscapes.glob(f"{split}/images/*")) for split in ("train", "val"))
    )
    auditor, rng = audit_of(work / "frames", train, []), np.random.default_rng(1)
    originals = [train[number] for number in rng.choice(len(train), COPIES, replace=False)]
    print(f"Caught, of {COPIES} copies:", caught_shares(auditor, originals, work, rng))
    files = [save(work / f"{number}.jpg", image, quality=95) for number, image in enumerate(val)]
    started, nearest = time.process_time(), auditor.similarities(files, 1)
    each = 1000 * (time.process_time() - started) / len(files)
    dropped = np.sum(nearest > auditor.threshold)
    print(f"{len(train)} frames, and {len(val)} of other patients, of which {dropped} are dropped.")
    print(f"The nearest reaches {nearest.max():.2f}. Each takes {each:.0f} ms.")


if __name__ == "__main__":
    screening(Path(sys.argv[1]))
    with tempfile.TemporaryDirectory() as work:
        audit(Path(sys.argv[2]), Path(work))
