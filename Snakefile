# Wiring only. Each rule calls one function of the surgsynth package; see docs/architecture.md.
import re

from pydantic_core import to_jsonable_python

from surgsynth.config.methods import METHODS
from surgsynth.evaluate.rows import row_named
from surgsynth.report.names import TABLES
from surgsynth.datasets.credits import frame_credits, model_title
from surgsynth.workflow.fingerprint import code_digest, model_digest
from surgsynth.workflow.wiring import Wiring

wiring = Wiring(workflow.config_settings, workflow.is_main_process)
study, plan = wiring.study, wiring.plan
call, cpus, request = wiring.call, wiring.cpus, wiring.resources

RESULTS = plan.results
LOGS = f"{RESULTS}/logs"
WORK = f"{RESULTS}/work/{{domain}}"
MODELS = f"{RESULTS}/models/{{domain}}"
FIGURES = f"{RESULTS}/figures/{{domain}}"
SCENES = f"{RESULTS}/scenes/{{domain}}"
DATASET = f"{RESULTS}/datasets/{{domain}}/{{method}}"
DOMAINS = list(study.domains)


wildcard_constraints:
    domain="|".join(map(re.escape, DOMAINS)),
    method="[a-z0-9]+",
    shard=r"\d+",


include: "rules/prepare.smk"
include: "rules/simulate.smk"
include: "rules/finetune.smk"
include: "rules/control.smk"
include: "rules/distill.smk"
include: "rules/autoencoder.smk"
include: "rules/recolor.smk"
include: "rules/baselines.smk"
include: "rules/translate.smk"
include: "rules/downstream.smk"
include: "rules/sweep.smk"
include: "rules/evaluate.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        rules.report.input,


onstart:
    wiring.before_first_job(workflow)
