"""Whether a study is large enough to tell if the synthetic data helps."""

from surgsynth.workflow.folds import FEWEST_HELD_OUT, labelled_patients
from surgsynth.workflow.plan import Plan


def power_notes(plan: Plan) -> list[str]:
    notes, study = [], plan.study
    for name in plan.labelled_domains:
        patients, folds = labelled_patients(plan.domains[name]), len(plan.folds[name])
        count = len(patients[study.evaluate.split])
        if folds > 1:
            count += len(patients["train"])
            notes.append(
                f"{name}: cross-validated over {count} labelled patients, so each model that is "
                f"scored trains {folds} times. Set evaluate.cross_validate to false to save that."
            )
        fix = "label more patients, or set evaluate.cross_validate"
        notes += _too_few(f"{name} is scored on", count, "patient", fix)
    if plan.labelled_domains:
        seeds = len(set(study.downstream.seeds))
        notes += _too_few("The study has", seeds, "seed", "list three in downstream.seeds")
    return notes


def _too_few(subject: str, count: int, unit: str, fix: str) -> list[str]:
    if not 0 < count < FEWEST_HELD_OUT:
        return []
    outcome = "give no verdict" if count == 1 else "detect only a very large effect"
    return [
        f"{subject} {count} {unit}{'s' * (count > 1)}. That is too small to answer whether the "
        f"synthetic data helps: the report can {outcome}. To mend it, {fix}."
    ]
