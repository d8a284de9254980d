"""What a run shows: a line for each job, and in the end where the results are."""

import logging
from glob import escape, glob
from typing import Any

from surgsynth.workflow.paths import Paths, fill
from surgsynth.workflow.plan import Plan

CHATTER = ("Select jobs to execute", "Execute ", "Job stats", "Finished job")


def show_stages(workflow: Any, jobs: list[Any]) -> None:
    """Snakemake's own log file still gets everything, and so does the terminal if `--verbose`."""
    if workflow.output_settings.verbose:
        return
    total, started = sum(bool(job.log) for job in jobs), set()

    def brief(record: logging.LogRecord) -> bool:
        event, details = str(getattr(record, "event", "")), vars(record)
        if event == "job_info" and details["log"]:
            started.add(details["jobid"])
            name = " ".join([details["rule_name"], *filter(None, details["wildcards"].values())])
            print(f"[{len(started)}/{total}] {name}", flush=True)
        is_routine = event in ("job_info", "job_started", "job_finished", "progress")
        return not is_routine and not str(record.msg).startswith(CHATTER)

    for handler in logging.getLogger("snakemake.logging").handlers:
        if getattr(handler, "name", None) == "DefaultStreamHandler":
            handler.filters.insert(0, brief)


def show_results(plan: Plan) -> None:
    for domain in plan.domains.values():
        for title, pattern in _results(domain.paths).items():
            for path in sorted(glob(fill(escape(pattern), method="*"))):  # noqa: PTH207
                print(f"{title + ':':<23}{path.removesuffix('/manifest.csv')}")
    for path in glob(escape(plan.paths.report)):  # noqa: PTH207
        print(f"{'Report:':<23}{path}")


def _results(paths: Paths) -> dict[str, str]:
    return {
        "Data set": paths.manifest,
        "Contact sheet": fill(paths.figure, name="contact_sheet"),
        "Clips": paths.clips,
        "Time slices": fill(paths.figure, name="time_slices"),
        "Labeller": paths.labeller,
        "Segmenter": paths.segmenter,
        "Private frames": f"{paths.model_labelled}/manifest.csv",
        "Private predictions": paths.predictions,
    }
