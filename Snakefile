# Wiring only. Each rule calls one function of the surgsynth package; see docs/architecture.md.
import re
from typing import get_args

from pydantic_core import to_jsonable_python

from surgsynth.config.clips import Filming
from surgsynth.config.methods import METHODS
from surgsynth.config.paint import PainterTraining
from surgsynth.config.rows import FAST, LABELLER, WITH_SCENES, WITHOUT_SCENES
from surgsynth.config.sections import Architecture, Segmenter
from surgsynth.config.segment import Encoding, FastTraining, SelfTraining
from surgsynth.datasets.credits import frame_credits, model_title
from surgsynth.report.names import TABLES
from surgsynth.workflow.fingerprint import code_digest, model_digest
from surgsynth.workflow.paths import fill
from surgsynth.workflow.preflight import needed_models
from surgsynth.workflow.recipes import labeller_credits
from surgsynth.workflow.runs import patients_in
from surgsynth.workflow.wiring import Wiring

wiring = Wiring(workflow.config_settings, workflow.is_main_process)
study, plan = wiring.study, wiring.plan
paths, runs = plan.paths, plan.runs
call, cpus, request = wiring.call, wiring.cpus, wiring.resources

LOGS = paths.logs
# Stages in a long chain start before others, or a run would end on one core.
FIRST = 1
DOMAINS = list(study.domains)


wildcard_constraints:
    domain="|".join(map(re.escape, plan.domains_and_folds)),
    method="[a-z0-9]+",
    shard=r"\d+",
    row=r"\w+",
    budget=r"\d+|all",
    seed=r"-?\d+",


include: "rules/common.smk"
include: "rules/prepare.smk"
include: "rules/simulate.smk"
include: "rules/finetune.smk"
include: "rules/control.smk"
include: "rules/distill.smk"
include: "rules/recolor.smk"
include: "rules/baselines.smk"
include: "rules/translate.smk"
include: "rules/label.smk"
include: "rules/paint.smk"
include: "rules/segmenter.smk"
include: "rules/downstream.smk"
include: "rules/sweep.smk"
include: "rules/evaluate.smk"
include: "rules/clips.smk"
include: "rules/report.smk"
include: "rules/trial.smk"


rule all:
    default_target: True
    input:
        rules.segmenter.input,
        rules.report.input,


onstart:
    wiring.before_first_job(workflow)


onsuccess:
    wiring.after_last_job(workflow)


onerror:
    wiring.after_last_job(workflow, failed=True)
