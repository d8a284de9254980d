"""What the Snakefile calls. Nothing here imports torch."""

import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from surgsynth.config.load import read_study
from surgsynth.config.study import Study
from surgsynth.errors import UserError
from surgsynth.progress import start_logging
from surgsynth.runtime import Runtime, available_cores
from surgsynth.trial.study import is_trial, trial_is_wanted, trial_of
from surgsynth.workflow import slurm
from surgsynth.workflow.custody import Planned, tie_jobs_to_this_process
from surgsynth.workflow.fingerprint import PACKAGE, code_digest, digest
from surgsynth.workflow.plan import Plan
from surgsynth.workflow.power import power_notes
from surgsynth.workflow.preflight import (
    SCREENING_RULES,
    fetch_models,
    require_inputs,
    require_validation_videos,
)
from surgsynth.workflow.resources import NEEDS, need_of, snakemake_resources, uses_local_card
from surgsynth.workflow.terminal import show_results, show_stages
from surgsynth.workflow.warm import start_warm_process

DEFAULT_STUDY = Path("config/config.yaml")
LOGIN_NODE_THREADS = 4
SCORING_RULES = {"downstream_train", "evaluate_results"}
READING_RULES = {*SCREENING_RULES, "simulate_import"}


@contextmanager
def without_traceback() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        print(error, file=sys.stderr)
        raise SystemExit(2) from None


class Wiring:
    def __init__(self, given: Any, is_main: bool) -> None:
        """`given` has Snakemake's `--configfile` and `--config` arguments."""
        with without_traceback():
            planned = None if is_main else Planned.inherited()
            files = given.configfiles or [DEFAULT_STUDY]
            self.study = planned.study if planned else read_study(files, given.config)
            # The study that a trial stands for.
            self.tried: Study | None = None
            if is_main and trial_is_wanted():
                self.tried, self.study = self.study, trial_of(self.study)
                require_inputs(Plan(self.tried))
            self.plan, self.started = Plan(self.study), time.time()
            # Jobs on compute nodes read the Snakefile again, and need not check again.
            if is_main:
                require_inputs(self.plan)
                slurm.remember_configuration()
            elif "SLURM_JOB_ID" in os.environ:
                slurm.restore_configuration()
                slurm.configure_srun(Path(self.plan.paths.plans))

    def before_first_job(self, workflow: Any) -> None:
        """Check the data that is about to be read, and download the models that jobs need.

        As a rule, the check would make everything rerun whenever any input changed.
        """
        from surgsynth.data.check import show_surveys, survey_domains

        jobs = list(workflow.dag.needrun_jobs())
        names = {job.rule.name for job in jobs}
        read = {job.wildcards.domain for job in jobs if job.rule.name in READING_RULES}
        domains = {name: one for name, one in self.study.domains.items() if name in read}
        start_logging()
        with without_traceback():
            swept = {job.wildcards.domain for job in jobs if job.rule.name == "sweep_chart"}
            require_validation_videos([self.plan.domains[name] for name in swept])
            threads = min(available_cores(), LOGIN_NODE_THREADS)
            surveys = survey_domains(domains, self.study.prepare, threads)
            show_surveys(surveys, Path(self.plan.paths.check))
            for note in power_notes(self.plan) if names & SCORING_RULES and not self.tried else ():
                print(note)
            fetch_models(self.study, NEEDS if self.tried else names)
        tracked = {str(job.log[0]): digest([job.params.tracked]) for job in jobs if job.log}
        Planned(self.study, tracked).publish(Path(self.plan.paths.plans))
        if workflow.local_exec:
            tie_jobs_to_this_process()
        else:
            slurm.restore_configuration()
            slurm.revive_preempted_jobs()
        show_stages(workflow, jobs)
        here = workflow.local_exec and not workflow.deployment_settings.deployment_method
        heavy = sum(NEEDS[job.rule.name].gpus for job in jobs if job.rule.name in NEEDS)
        if here and heavy > 1 and not uses_local_card(self.study):
            start_warm_process()

    def after_last_job(self, workflow: Any, failed: bool = False) -> None:
        if self.tried:
            from surgsynth.workflow.trial import write_trial_page

            write_trial_page(workflow, self.plan, Plan(self.tried), self.started)
            print(f"The trial {'failed' if failed else 'passed'}: {self.plan.paths.trial_page}")
        elif not failed:
            show_results(self.plan)

    def cpus(self, rule: str) -> int:
        return need_of(self.study, rule).cpus

    def resources(self, rule: str) -> dict[str, Any]:
        return snakemake_resources(self.study, rule)

    def call(
        self, stage: str, watch: object = None, batch_size: int | None = None, **arguments: Any
    ) -> dict[str, Callable[..., Any]]:
        """A rule's params: call `module:function` with its inputs, outputs and these arguments.

        An argument, or `watch`, may be a function of the wildcards. A change to either, or to
        the stage's code, reruns the rule.
        """
        study = self.study
        checkpoints, seconds = (
            Path(self.plan.paths.checkpoints),
            60 * study.cluster.checkpoint_minutes,
        )
        runtime = Runtime(
            study.device,
            study.precision,
            1,
            batch_size,
            checkpoints,
            seconds,
            study.compile,
            is_trial(study),
        )

        def resolved(wildcards: Any) -> dict[str, Any]:
            return {key: _resolve(value, wildcards) for key, value in arguments.items()}

        def tracked(wildcards: Any) -> dict[str, Any]:
            code = code_digest(stage.partition(":")[0])
            watched = {"code": code, "watch": _resolve(watch, wildcards)}
            return to_jsonable_python(resolved(wildcards) | watched)

        # Snakemake does not track a param that takes `input`.
        def call(wildcards: Any, input: Any) -> tuple[str, bytes]:
            return str(PACKAGE), pickle.dumps((stage, resolved(wildcards), runtime))

        return {"tracked": tracked, "call": call}


def _resolve(value: Any, wildcards: Any) -> Any:
    return value(wildcards) if callable(value) else value
