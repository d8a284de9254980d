"""The trial's page: what passed, what each stage took, and what the whole study will take."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from surgsynth.datasets.record import RECORD
from surgsynth.files import read_json
from surgsynth.workflow.plan import Plan
from surgsynth.workflow.resources import is_resumable, need_of
from surgsynth.workflow.workload import Load, Workload, kind_of

PASSED, FAILED, WAITING = "passed", "failed", "not reached"
MEASURES = ("started", "seconds", "work_seconds", "peak_memory_mb", "peak_card_mb", "bytes")


def write_trial_page(workflow: Any, trial: Plan, whole: Plan, started: float) -> None:
    """It is no rule, since it matters most when a job has failed."""
    dag, failed = workflow.dag, {Path(log) for job in workflow.scheduler.failed for log in job.log}
    jobs = pd.DataFrame(_facts(job, dag, failed, started) for job in dag.jobs if job.log)
    jobs = jobs.reindex(columns=[*jobs, *sorted(set(MEASURES) - set(jobs))])
    stages = pd.DataFrame(_stages(jobs.sort_values("started"), trial, whole))
    stages.round(4).to_csv(trial.paths.trial_table, index=False)
    checks = sorted(Path(trial.paths.trial_check).parent.glob("*.json"))
    template = Path(__file__).with_suffix(".jinja").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        name=whole.study.name,
        counts=jobs["state"].value_counts().to_dict(),
        failures=jobs[jobs["state"] == FAILED].to_dict("records"),
        facts={key: value for file in checks for key, value in read_json(file).items()},
        stages=stages.astype(object).where(stages.notna(), None).to_dict("records"),
        total=stages[["jobs", "hours", "gpu_hours", "disk_gb"]].sum().to_dict(),
    )
    Path(trial.paths.trial_page).write_text(page, encoding="utf-8")


def _facts(job: Any, dag: Any, failed: set[Path], started: float) -> dict[str, Any]:
    log, wildcards = Path(job.log[0]), dict(job.wildcards.items())
    facts = {"rule": job.rule.name, "domain": wildcards.get("domain", ""), "log": str(log)}
    facts["kind"] = kind_of(job.rule.name, wildcards)
    if _is_done(job, dag):
        # A data set's folders are not among the declared outputs.
        outputs = list(map(Path, job.output))
        folders = [path.parent for path in outputs if path.name == RECORD]
        size = {"bytes": sum(map(_size, folders or outputs))}
        return facts | read_json(log.with_suffix(".json")) | size | {"state": PASSED}
    if log not in failed:
        return facts | {"state": WAITING}
    return facts | {"state": FAILED, "reason": _last_words(log, started)}


def _is_done(job: Any, dag: Any) -> bool:
    return dag.finished(job) or not dag.needrun(job)


def _last_words(log: Path, started: float) -> str:
    if not log.exists() or log.stat().st_mtime < started:
        return "It did not start. See Snakemake's messages, and .snakemake/slurm_logs."
    lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
    return "\n".join(lines[-6:]) or "It was killed, perhaps for its memory or its time."


def _size(path: Path) -> int:
    files = path.rglob("*") if path.is_dir() else [path]
    return sum(file.lstat().st_size for file in files if not file.is_dir())


def _stages(jobs: pd.DataFrame, trial: Plan, whole: Plan) -> Iterator[dict[str, Any]]:
    loads = {name: (Workload(trial, name), Workload(whole, name)) for name in whole.domains}
    for key, own in jobs.groupby(["domain", "rule", "kind"], sort=False):
        domain, rule, kind = map(str, key)
        state = next(one for one in (FAILED, WAITING, PASSED) if one in set(own["state"]))
        row = {"domain": domain, "rule": rule, "kind": kind, "state": state}
        tried, full = (one.of(rule, kind) for one in loads[domain]) if domain else (None, None)
        same = Load(0 if rule.startswith("trial") else len(own), 1, "")
        folds = len(whole.folds[domain]) if domain else 1
        measured = own if state == PASSED else own.assign(**dict.fromkeys(MEASURES, float("nan")))
        estimate = extrapolate(measured, tried or same, full or same, is_resumable(rule))
        for column in ("jobs", "hours", "disk_gb"):
            estimate[column] *= folds
        gpu_hours = estimate["hours"] * need_of(whole.study, rule).gpus
        yield row | estimate | {"gpu_hours": gpu_hours}


def extrapolate(jobs: pd.DataFrame, tried: Load, full: Load, is_training: bool) -> dict[str, Any]:
    """Each job pays its start again, and its loops grow with their steps or images."""
    work, size = (jobs[column].sum(min_count=1) for column in ("work_seconds", "bytes"))
    start = (jobs["seconds"] - jobs["work_seconds"]).clip(lower=0).mean()
    growth = full.amount / max(tried.amount, 1) if full.jobs else 0
    # A model is as large after ten steps as after all.
    stored = size * (full.jobs / len(jobs) if is_training else growth)
    return {
        "host_gb": jobs["peak_memory_mb"].max() / 1024,
        "card_gb": jobs["peak_card_mb"].max() / 1024,
        "seconds_each": work / max(tried.amount, 1) if tried.unit else None,
        "unit": tried.unit,
        "amount": round(full.amount) if tried.unit else None,
        "jobs": full.jobs,
        "hours": (start * full.jobs + work * growth) / 3600,
        "disk_gb": stored / 2**30,
    }
