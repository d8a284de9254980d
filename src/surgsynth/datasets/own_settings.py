"""The settings that a trained model is run with when no study is given."""

from pathlib import Path

from surgsynth.config.load import validated
from surgsynth.config.paint import Painter
from surgsynth.config.sections import Recolor, Translate
from surgsynth.config.study import Study
from surgsynth.datasets.record import RECORD, DatasetRecord
from surgsynth.diffusion.folder import ModelInfo
from surgsynth.paint.folder import is_painter


def own_settings(model: Path) -> Study:
    """Those of the latest set that it made in its study, within what it was distilled for."""
    domain, methods = model.resolve().parent, "painted" if is_painter(model) else "cd[0-9]*"
    records = (domain.parent.parent / "datasets" / domain.name).glob(f"{methods}/{RECORD}")
    latest = max(records, key=lambda file: file.stat().st_mtime, default=None)
    recipe = DatasetRecord.read(latest.parent).recipe if latest else {}
    if is_painter(model):
        painter = validated(Painter, recipe.get("painting", {}), str(latest))
        return Study.model_construct(seed=recipe.get("seed", 0), painter=painter)
    info = ModelInfo.read(model)
    translate = validated(Translate, recipe.get("translate", {}), str(latest))
    (low, high), guidance = info.guidance or (1, 1), translate.guidance
    within = {
        "strength": min(translate.strength, info.max_strength),
        "finish": None if "finisher" in recipe or not recipe else False,
        "guidance": guidance and min(max(guidance, low), high),
    }
    recolor = recipe.get("recolor", {"enabled": not recipe})
    return Study.model_construct(
        base=info.base,
        seed=recipe.get("seed", 0),
        translate=translate.model_copy(update=within),
        recolor=validated(Recolor, recolor, str(latest)),
    )
