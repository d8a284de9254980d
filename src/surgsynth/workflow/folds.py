"""Cross-validation by patient. Each fold is a whole domain, so that no stage sees its patients."""

from surgsynth.config.sources import Split
from surgsynth.data.catalog import list_labelled
from surgsynth.data.item import Item
from surgsynth.data.patients import hold_out
from surgsynth.seeding import shuffled
from surgsynth.simulate.classes import phantom_video
from surgsynth.workflow.domain import DomainPlan

FEWEST_HELD_OUT = 3


def labelled_patients(domain: DomainPlan) -> dict[str, list[str]]:
    """By split, for the first fold."""
    items = domain.own_labelled.items if domain.own_labelled else []
    if phantom := domain.settings.phantom:
        names = list(map(phantom_video, range(phantom.videos)))
        items = [Item(name, name, name, patient=name) for name in names]
        hold_out(items, domain.share, names)
    return {
        split: list(dict.fromkeys(i.patient for i in items if (i.split or "train") == split))
        for split in ("train", "val", "test")
    }


def further_folds(domain: DomainPlan) -> list[DomainPlan]:
    """The plain split is the first fold. These hold out the other patients, as many at a time."""
    settings = domain.study.evaluate
    if not domain.labelled or not settings.cross_validate or settings.split != "val":
        return []
    patients = labelled_patients(domain)
    size = len(patients["val"])
    if settings.cross_validate == "auto" and (size >= FEWEST_HELD_OUT or _is_split_by_user(domain)):
        return []
    waiting = shuffled(patients["train"], "held out")
    groups = (
        [waiting[start : start + size] for start in range(0, len(waiting), size)] if size else []
    )
    return [
        DomainPlan(domain.study, domain.name, number, Split(val=group, test=patients["test"]))
        for number, group in enumerate(groups, 2)
    ]


def _is_split_by_user(domain: DomainPlan) -> bool:
    source = domain.settings.labelled
    return source is not None and any(item.split for item in list_labelled(source).items)
