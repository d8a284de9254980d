"""`surgsynth translate`: a trained model on any folder of scenes, outside the workflow."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from surgsynth.config.sources import Source
from surgsynth.config.study import Study
from surgsynth.data.catalog import Catalog, list_labelled
from surgsynth.data.check_labelled import survey_labelled
from surgsynth.datasets.assembly import assemble
from surgsynth.datasets.card import write_card
from surgsynth.datasets.credits import model_credit, source_credit
from surgsynth.datasets.privacy import PrivacyAudit
from surgsynth.diffusion.folder import PALETTES, ModelInfo
from surgsynth.errors import BadFile, UserError, refuse
from surgsynth.files import new_folder, require_new_folder
from surgsynth.memory import shrinking
from surgsynth.paint.folder import PainterInfo, is_painter
from surgsynth.progress import log
from surgsynth.runtime import Runtime, named
from surgsynth.translate.runner import Translator, run_translator


@dataclass
class Job:
    translator: Translator
    # One for each of the translator's outputs.
    methods: list[str]
    recipe: dict[str, Any]
    model_credit: str


def translate_folder(
    model: Path, scenes: Source, out: Path, step_counts: list[int], study: Study
) -> None:
    """One step count fills `out`. Several fill `out/cd1`, `out/cd2` and so on."""
    require_new_folder(out)
    if not is_painter(model):
        ModelInfo.read(model)
        start = partial(_consistency_job, model, step_counts, study)
    elif step_counts != [1]:
        raise UserError("A painter works in one pass. Leave out --steps.")
    else:
        start = partial(_painter_job, model, study)
    runtime = Runtime(
        study.device, study.precision, batch_size=study.translate.batch_size, compile=study.compile
    )
    catalog = list_labelled(scenes)
    refuse("The scenes cannot be used", survey_labelled(catalog, runtime.threads, True).errors)
    shrinking(lambda now: _run(start(catalog, now), model, catalog, out, now.threads), runtime)


def _painter_job(model: Path, study: Study, _: Catalog, runtime: Runtime) -> Job:
    critic = PainterInfo.read(model).critic
    build = named("translate.painted:PaintTranslator")
    recipe = {"seed": study.seed, "painting": study.painting.model_dump()}
    translator = build(model, study.painting, study.seed, runtime)
    return Job(translator, ["painted"], recipe, model_credit(critic))


def _consistency_job(
    model: Path,
    step_counts: list[int],
    study: Study,
    catalog: Catalog,
    runtime: Runtime,
) -> Job:
    sampling, recolor, seed, info = study.sampling, study.recolor, study.seed, ModelInfo.read(model)
    beside = model.resolve().with_name("finisher")
    if study.translate.finish and not is_painter(beside):
        raise BadFile(
            beside, "is missing; copy it with the student, or set translate.finish: false"
        )
    finisher = beside if study.finishes and is_painter(beside) else None
    # Imported after the checks, so that a mistake is named without a wait.
    named("translate.consistency:translator")
    from surgsynth.color.transport import fit_bank
    from surgsynth.translate.consistency import ConsistencyTranslator, checked_guidance

    checked_guidance(info, sampling, step_counts)
    bank = None
    if recolor.enabled:
        bank = fit_bank(catalog, np.load(model / PALETTES), recolor, seed, runtime.threads)
    controlnets = study.pretrained_controlnets
    translator = ConsistencyTranslator(
        model, controlnets, sampling, step_counts, bank, seed, runtime, None, finisher
    )
    recipe = {"seed": seed, "recolor": recolor.model_dump(), "translate": sampling.model_dump()}
    if finisher:
        recipe["finisher"] = PainterInfo.read(finisher).model_dump(mode="json")
    return Job(translator, [f"cd{steps}" for steps in step_counts], recipe, model_credit(info.base))


def _run(job: Job, model: Path, catalog: Catalog, out: Path, threads: int) -> None:
    audit = _audit_for(model)
    credits = [
        f"Scenes: {source_credit(catalog.source, 'paired')}",
        f"Model: {job.model_credit}",
        "Frames: those that the model was trained on; see the card of its study's data sets",
    ]
    with ExitStack() as stack:
        whole = stack.enter_context(new_folder(out))
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".shards", dir=whole.parent)))
        shards = [scratch / method for method in job.methods]
        run_translator(job.translator, catalog, catalog.items, shards, threads)
        for shard in shards:
            folder = whole / shard.name if len(shards) > 1 else whole
            assemble([shard], catalog, audit, shard.name, job.recipe, folder, threads)
            write_card(folder, credits, folder / "README.md")


def _audit_for(model: Path) -> PrivacyAudit | None:
    """A model that still lies in its study's results has its training frames near."""
    domain = model.resolve().parent
    frames = domain.parent.parent / "work" / domain.name / "frames"
    if frames.is_dir():
        return PrivacyAudit(frames)
    log.warning("The model's training frames are not at hand, so there is no privacy audit.")
    return None
