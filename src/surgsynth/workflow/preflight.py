"""Before any job is queued: are the folders there, and the models?"""

from collections.abc import Collection, Iterator

from surgsynth import hub
from surgsynth.config.study import BUILT_IN_BASES, Study
from surgsynth.data.catalog import missing_folder
from surgsynth.data.layout import load_layout
from surgsynth.errors import Finding, UserError, refuse
from surgsynth.evaluate.classes import class_problems
from surgsynth.progress import progress
from surgsynth.simulate.classes import CLASSES
from surgsynth.workflow.plan import Plan
from surgsynth.workflow.resources import NEEDS

Weights = hub.Pretrained | hub.Download


def needed_models(study: Study, rules: Collection[str] = NEEDS) -> list[Weights]:
    return list(dict.fromkeys(model for rule, model in _models_by_rule(study) if rule in rules))


def _models_by_rule(study: Study) -> Iterator[tuple[str, Weights]]:
    if study.base not in BUILT_IN_BASES:
        yield "prepare_base", hub.base_pipeline(study.base)
    elif study.base == "small":
        yield "prepare_base", hub.SD_VAE
    for name in study.controlnets_in_use.values():
        yield "translate_shard", hub.diffusers_model(name)
    for name in study.pretrained_controlnets.values():
        yield "report_ablation", hub.diffusers_model(name)
    named: dict[str, Weights] = {"inception": hub.INCEPTION, "clip": hub.CLIP}
    for name in study.evaluate.networks.model_dump().values():
        if name == "lpips":
            yield "evaluate_lpips", hub.VGG
        elif name != "random-dinov2":
            yield "evaluate_features", named.get(name, hub.transformers_model(name))
    scored = any(domain.labelled or domain.phantom for domain in study.domains.values())
    if scored and study.downstream.pretrained:
        yield "downstream_train", hub.timm_encoder(study.downstream.encoder)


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
    for model in needed_models(plan.study) if problems else ():
        if not model.local():
            fix = f"`surgsynth fetch-models` gets it from {model.address}"
            problems.append(Finding(model.name, f"not on disk yet; {fix}"))
    refuse("The study cannot start (drop a domain that you lack with `name: null`)", problems)


def input_problems(plan: Plan) -> Iterator[Finding]:
    for rule in plan.study.resources.keys() - NEEDS.keys() - {"default"}:
        yield Finding(f"resources.{rule}", "no such rule; `snakemake --list-rules` lists them")
    for name, domain in plan.domains.items():
        settings = domain.settings
        for source in filter(None, [*settings.frames, settings.labelled, settings.scenes]):
            layout = load_layout(source.layout or "frames")
            if not source.path.is_dir():
                yield missing_folder(source, layout)
        if domain.own_scenes and not domain.own_scenes.items:
            yield from domain.own_scenes.errors[:20]
        rendered = ["scenes"] * (not settings.scenes) + ["real"] * bool(settings.phantom)
        for side in rendered:
            for problem in class_problems(domain.members(side), CLASSES):
                fix = "Give `scenes`, or mend `classes`"
                yield Finding(f"domains.{name}", f"the simulator {problem}. {fix}")
