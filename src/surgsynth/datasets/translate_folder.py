"""`surgsynth translate`: a trained model on any folder of scenes, outside the workflow."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from surgsynth.config.sources import Source
from surgsynth.config.study import Study
from surgsynth.data.catalog import list_labelled
from surgsynth.data.check_labelled import survey_labelled
from surgsynth.datasets.assembly import assemble
from surgsynth.datasets.card import write_card
from surgsynth.datasets.credits import model_credit, source_credit
from surgsynth.datasets.privacy import PrivacyAudit
from surgsynth.diffusion.folder import FIDELITY, PALETTES, ModelInfo
from surgsynth.errors import BadFile, refuse
from surgsynth.files import new_folder, require_new_folder
from surgsynth.memory import shrinking
from surgsynth.progress import log
from surgsynth.runtime import Runtime, named
from surgsynth.translate.runner import run_translator


def translate_folder(
    model: Path, scenes: Source, out: Path, step_counts: list[int], study: Study, light: Path | None
) -> None:
    """One step count fills `out`. Several fill `out/cd1`, `out/cd2` and so on."""
    require_new_folder(out)
    runtime = Runtime(
        study.device, study.precision, batch_size=study.translate.batch_size, compile=study.compile
    )
    shrinking(partial(_translate, model, scenes, out, step_counts, study, light), runtime)


def _translate(
    model: Path,
    scenes: Source,
    out: Path,
    step_counts: list[int],
    study: Study,
    light: Path | None,
    runtime: Runtime,
) -> None:
    sampling, recolor, seed = study.sampling, study.recolor, study.seed
    info, catalog = ModelInfo.read(model), list_labelled(scenes)
    light = light or (model.with_name("autoencoder") if study.autoencoder.enabled else None)
    if light and not (light / FIDELITY).is_file():
        raise BadFile(light, "is not a light autoencoder; `snakemake autoencoder` trains one")
    refuse("The scenes cannot be used", survey_labelled(catalog, runtime.threads, True).errors)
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
        model, controlnets, sampling, step_counts, bank, seed, runtime, light=light
    )
    audit = _audit_for(model)
    recipe = {"seed": seed, "recolor": recolor.model_dump(), "translate": sampling.model_dump()}
    credits = [
        f"Scenes: {source_credit(scenes, 'paired')}",
        f"Model: {model_credit(info.base)}",
        "Frames: those that the model was trained on; see the card of its study's data sets",
    ]
    with ExitStack() as stack:
        whole = stack.enter_context(new_folder(out))
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".shards", dir=whole.parent)))
        shards = [scratch / f"cd{steps}" for steps in step_counts]
        run_translator(translator, catalog, catalog.items, shards, runtime.threads)
        for shard in shards:
            folder = whole / shard.name if len(shards) > 1 else whole
            assemble(
                [shard], catalog.table.classes, audit, shard.name, recipe, folder, runtime.threads
            )
            write_card(folder, credits, folder / "README.md")


def _audit_for(model: Path) -> PrivacyAudit | None:
    """A model that still lies in its study's results has its training frames near."""
    domain = model.resolve().parent
    frames = domain.parent.parent / "work" / domain.name / "frames"
    if frames.is_dir():
        return PrivacyAudit(frames)
    log.warning("The model's training frames are not at hand, so there is no privacy audit.")
    return None
