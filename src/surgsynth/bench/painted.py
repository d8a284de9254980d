"""`painted` against `cd1` on the `small` base, from PNG files to PNG files."""

from functools import partial
from pathlib import Path

import numpy as np
from diffusers import AutoencoderKL, ControlNetModel, LCMScheduler

from surgsynth.bench.case import Case, Side, write_scenes
from surgsynth.config import paint
from surgsynth.config.sections import Sampling
from surgsynth.data.images import Shape, read_rgb
from surgsynth.diffusion.base import SD_NOISE, SMALL_WIDTHS, TEXT_WIDTH, small_unet
from surgsynth.diffusion.control import new_controlnet
from surgsynth.diffusion.folder import CONTROLNET, PROMPTS, ModelInfo
from surgsynth.paint.folder import LOOKS, WEIGHTS, PainterInfo
from surgsynth.paint.looks import look_of
from surgsynth.paint.network import Painter
from surgsynth.runtime import Runtime
from surgsynth.training.weights import save_weights
from surgsynth.translate.consistency import ConsistencyTranslator
from surgsynth.translate.painted import PaintTranslator
from surgsynth.translate.runner import Translator, run_translator

# The peer gets one scene in so many, so that both sides run for about as long.
THINNING = 50


def painted_case(
    work: Path, shape: Shape, count: int, vae: AutoencoderKL, runtime: Runtime
) -> Case:
    """`cd1` goes without its colour map and its last pass, which would only slow it."""
    catalog = write_scenes(work / "unpainted", count, shape)
    painter, student, settings = work / "painter", work / "student", paint.Painter()
    painter.mkdir()
    PainterInfo(size=shape, width=settings.width, levels=settings.levels, critic="").write(painter)
    save_weights(Painter(settings.width, settings.levels), painter / WEIGHTS)
    np.save(painter / LOOKS, [look_of(read_rgb(Path(catalog.items[0].path)))])
    unet = small_unet(SMALL_WIDTHS)
    control: ControlNetModel = new_controlnet(unet)
    parts = {"unet": unet, "vae": vae, CONTROLNET: control, "scheduler": LCMScheduler(**SD_NOISE)}
    for name, part in parts.items():
        part.save_pretrained(student / name)
    np.save(student / PROMPTS, np.zeros((2, 16, TEXT_WIDTH), np.float32))
    info = ModelInfo(
        base="small", size=shape, prompts=[""], guidance=(1, 1), trained_control="flat"
    )
    info.write(student)

    def run(translator: Translator, scenes: int, out: Path) -> None:
        run_translator(translator, catalog, catalog.items[:scenes], [out], runtime.threads)

    ours = PaintTranslator(painter, paint.Painting(), 0, runtime)
    peer = ConsistencyTranslator(student, {}, Sampling(), [1], None, 0, runtime)
    few = min(count, max(peer.batch_size, count // THINNING))
    sides = Side(partial(run, ours, count), count), Side(partial(run, peer, few), few)
    return Case("painted", sides[0], "cd1", sides[1])
