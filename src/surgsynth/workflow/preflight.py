"""Before any job is queued: are the folders there, and the models?"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from surgsynth import hub
from surgsynth.baselines.texture_folder import texture_files
from surgsynth.config.methods import METHODS
from surgsynth.config.study import BUILT_IN_BASES, Study
from surgsynth.data import outside
from surgsynth.data.catalog import missing_folder
from surgsynth.data.classes import class_problems
from surgsynth.data.clips import clip_problems
from surgsynth.data.layout import load_layout
from surgsynth.errors import BadFile, Finding, UserError, refuse
from surgsynth.progress import progress
from surgsynth.simulate.classes import CLASSES
from surgsynth.workflow.domain import DomainPlan
from surgsynth.workflow.folds import labelled_patients
from surgsynth.workflow.plan import Plan
from surgsynth.workflow.resources import GROUPS, NEEDS, SEVERAL_GPUS, need_of

Weights = hub.Pretrained | hub.Download
SCREENING_RULES = ("prepare_frames", "prepare_labelled", "label_frames", "label_labelled")
LABELLING_RULES = (
    "label_tokens",
    "label_train",
    "label_model",
    "label_apply",
    "label_budget",
    "painter_frames",
)


def needed_models(study: Study, rules: Collection[str] = NEEDS) -> list[Weights]:
    return list(dict.fromkeys(model for rule, model in _models_by_rule(study) if rule in rules))


def _models_by_rule(study: Study) -> Iterator[tuple[str, Weights]]:
    if study.prepare.screen.out_of_body and any(one.frames for one in study.domains.values()):
        yield from ((rule, outside.WEIGHTS) for rule in SCREENING_RULES if study.base != "tiny")
    if study.base not in BUILT_IN_BASES:
        yield "prepare_base", hub.base_pipeline(study.base)
    elif study.base == "small":
        yield "prepare_base", hub.SD_VAE
    for method in study.methods:
        for name in study.controlnets_of(METHODS[method]).values():
            for rule in ("translate_shard", "clips_translate", "clips_unsteady"):
                yield rule, hub.diffusers_model(name)
    for name in study.pretrained_controlnets.values():
        yield "report_ablation", hub.diffusers_model(name)
    if study.paints and study.painter.critic not in hub.RANDOM_VITS:
        for rule in ("painter_train", "finisher_train"):
            yield rule, hub.transformers_model(study.painter.critic)
    named: dict[str, Weights] = {"inception": hub.INCEPTION, "clip": hub.CLIP}
    for name in study.evaluate.networks.model_dump().values():
        if name == "lpips":
            yield "evaluate_lpips", hub.VGG
        elif name not in hub.RANDOM_VITS:
            for rule in ("evaluate_features", "clips_score"):
                yield rule, named.get(name, hub.transformers_model(name))
    scored = any(domain.labelled or domain.phantom for domain in study.domains.values())
    if scored and study.downstream.pretrained:
        yield "downstream_train", hub.timm_encoder(study.downstream.encoder)
    for encoder in (study.labeller.backbone, study.labeller.snap):
        for rule in LABELLING_RULES:
            if encoder and encoder not in hub.RANDOM_VITS:
                yield rule, hub.transformers_model(encoder)
    if study.segmenter.pretrained:
        yield "segmenter_train", hub.timm_encoder(study.segmenter.encoder)


def fetch_models(study: Study, rules: Collection[str] = NEEDS) -> None:
    missing = [model for model in needed_models(study, rules) if not model.local()]
    problems = []
    for model in progress(missing, "download models") if missing else ():
        try:
            model.fetch()
        except UserError as error:
            problems.append(error)
    refuse("Models are missing", problems)


def require_inputs(plan: Plan) -> None:
    """Missing models are listed beside other problems. By themselves, they are downloaded."""
    problems = list(input_problems(plan))
    hint = " (drop a domain that you lack with `name: null`)" * (len(plan.domains) > 1)
    for model in needed_models(plan.study) if problems else ():
        if not model.local():
            fix = f"`surgsynth fetch-models` gets it from {model.address}"
            problems.append(Finding(model.name, f"not on disk yet; {fix}"))
    refuse(f"The study cannot start{hint}", problems)


def require_validation_videos(domains: list[DomainPlan]) -> None:
    lacking = [
        f"domains.{domain.name}"
        for domain in domains
        if domain.own_labelled and all(item.split != "val" for item in domain.own_labelled.items)
    ]
    refuse("A sweep chooses on validation videos. Give these a `split` with `val`", lacking)


def input_problems(plan: Plan) -> Iterator[Finding]:
    """All that can be told from file names, and would otherwise fail hours into the run."""
    study = plan.study
    for rule in study.resources.keys() - NEEDS.keys() - set(GROUPS):
        yield Finding(f"resources.{rule}", "no such rule; `snakemake --list-rules` lists them")
    trained = {rule.partition("_")[0]: rule for rule in (*SEVERAL_GPUS, "downstream_train")}
    trained |= {name: "baselines_train" for name in study.methods if METHODS[name].contest}
    trained |= {name: f"{name}_train" for name in ("painter", "finisher")}
    trained |= {"labeller": "label_train", "segmenter": "segmenter_train"}
    for stage, rule in trained.items():
        parts = getattr(study, stage).accumulate * max(1, need_of(study, rule).gpus)
        if getattr(study, stage).batch_size % parts:
            yield Finding(f"{stage}.batch_size", f"must divide by accumulate x GPUs, {parts}")
    yield from _rival_problems(plan)
    for domain in plan.domains.values():
        folders = list(_folder_problems(domain, Path(plan.paths.results)))
        yield from folders or _split_problems(domain)
        yield from _scene_problems(domain)
        yield from _class_problems(domain)


def _rival_problems(plan: Plan) -> Iterator[Finding]:
    study, folder, style = plan.study, plan.study.lcsd.textures, plan.study.lapmunit.style_image
    if "lapmunit" in study.methods and style and not style.is_file():
        yield Finding(str(style), "no such file; mend lapmunit.style_image")
    if "lcsd" not in study.methods:
        return
    if folder and not (folder.is_dir() and texture_files(folder)):
        yield Finding(str(folder), "lcsd.textures needs images in it, such as liver/1.png")
    for name in () if folder else plan.domains.keys() - plan.labelled_domains:
        yield Finding(f"domains.{name}", "lcsd needs `labelled` frames, or lcsd.textures")


def _folder_problems(domain: DomainPlan, results: Path) -> Iterator[Finding]:
    settings = domain.settings
    for source in filter(
        None, [*settings.frames, settings.labelled, settings.scenes, settings.clips]
    ):
        if not source.path.is_dir():
            yield missing_folder(source, load_layout(source.layout or "frames"))
        elif results.resolve().is_relative_to(source.path.resolve()):
            yield Finding(str(source.path), "would hold the results too; name a folder of inputs")


def _split_problems(domain: DomainPlan) -> Iterator[Finding]:
    study, phantom, where = domain.study, domain.settings.phantom, f"domains.{domain.name}"
    if phantom:
        held_out = {"val"}
    elif domain.division.errors:
        return  # The check of the data lists these, with all the others.
    else:
        held_out = {str(item.split) for item in domain.division.held_out}
    if study.evaluate.split not in held_out and (held_out or domain.labelled):
        fix = "give its source a `split`, or change evaluate.split"
        yield Finding(where, f"has no {study.evaluate.split} video; {fix}")
    training = len(labelled_patients(domain)["train"])
    for section in ("downstream", "labeller", "segmenter") if domain.labelled else ():
        budgets = getattr(study, section).labelled_videos or ()
        if any((1 if budget == "all" else budget) > training for budget in budgets):
            fix = f"lower {section}.labelled_videos"
            yield Finding(where, f"has only {training} labelled training patients; {fix}")


def _scene_problems(domain: DomainPlan) -> Iterator[Finding]:
    where, scenes = f"domains.{domain.name}", domain.own_scenes
    if scenes and not scenes.items:
        yield from scenes.errors
    if domain.own_clips and domain.own_clips.source.path.is_dir():
        yield from clip_problems(domain.own_clips)
    wants_depth = "depth" in domain.study.controlnets_in_use
    if scenes and wants_depth and not all(item.files("depths") for item in scenes.items):
        yield Finding(where, "some scenes have no depth map; take depth out of translate.control")


def _class_problems(domain: DomainPlan) -> Iterator[Finding]:
    for side, catalog in (("scenes", domain.own_scenes), ("real", domain.own_labelled)):
        if catalog is None and (side == "scenes" or domain.rendered):
            for problem in class_problems(domain.members(side), CLASSES):
                fix = "Give `scenes`, or mend `classes`"
                yield Finding(f"domains.{domain.name}", f"the simulator {problem}. {fix}")
        elif catalog and catalog.items:
            with suppress(BadFile):  # The check of the data names a bad label table.
                for problem in class_problems(domain.members(side), catalog.table.classes):
                    yield Finding(str(catalog.source.path), problem)
