"""The ControlNet ablation: a few scenes without control, and under each control at three scales."""

from pathlib import Path

from surgsynth.color.bank import ColorBank
from surgsynth.config.sections import Sampling
from surgsynth.data.labelled import read_scene
from surgsynth.data.sheet import draw_sheet
from surgsynth.diffusion.folder import ModelInfo
from surgsynth.progress import progress
from surgsynth.runtime import Runtime
from surgsynth.translate.consistency import ConsistencyTranslator, Pretrained, usual_scales
from surgsynth.translate.runner import shard_of

SCENES, SCALES = 4, (0.3, 0.65, 1.0)


def draw_ablation(
    scenes: Path,
    model: Path,
    controlnets: Pretrained,
    settings: Sampling,
    seed: int,
    out: Path,
    runtime: Runtime,
    colors: Path | None = None,
) -> None:
    catalog, items = shard_of(scenes, (0, SCENES))
    chosen = [read_scene(catalog, item) for item in items]
    kinds = usual_scales(ModelInfo.read(model), controlnets)
    if any(scene.depth is None for scene in chosen):
        kinds.pop("depth", None)
    bank = ColorBank.load(colors) if colors else None
    every = settings.model_copy(update={"control": kinds})
    translator = ConsistencyTranslator(model, controlnets, every, [1], bank, seed, runtime)
    prepared = [translator.prepare(scene) for scene in chosen]
    trials: dict[str, dict[str, float]] = {"no control": {}}
    trials |= {f"{kind} {scale}": {kind: scale} for kind in kinds for scale in SCALES}
    rows = [[one.image] for one in prepared]
    for scales in progress(trials.values(), "ablation"):
        translator.scales = scales
        for row, one in zip(rows, prepared, strict=True):
            row.append(translator.translate([one])()[0][0])
    draw_sheet(rows, ["input", *trials]).save(out)
