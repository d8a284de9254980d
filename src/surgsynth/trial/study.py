"""A study cut down to a trial: its own models and sizes, a little of its data, a few steps."""

import sys
from typing import Any

from surgsynth.config.sections import Training
from surgsynth.config.sources import Domain, Phantom, Source
from surgsynth.config.study import Study
from surgsynth.data.splits import SAMPLED_FRAMES, SAMPLED_PATIENTS
from surgsynth.errors import UserError

STEPS, SCENES, LONGEST_MINUTES = 10, 32, 30


def trial_is_wanted() -> bool:
    """Snakemake reads the rules before it tells them the targets."""
    if "trial" not in sys.argv[1:]:
        return False
    from snakemake.cli import parse_args

    targets = parse_args(sys.argv[1:])[1].targets or ()
    if "trial" in targets and len(targets) > 1:
        raise UserError("A trial runs by itself. Name no other target beside `trial`.")
    return "trial" in targets


def is_trial(study: Study) -> bool:
    return study.name.endswith("/trial")


def trial_of(study: Study) -> Study:
    def changed(section: str, **values: Any) -> Any:
        own = getattr(study, section)
        if isinstance(own, Training):
            values["steps"] = min(own.steps, STEPS)
        return own.model_copy(update=values)

    scenes, downstream = min(SCENES, study.simulate.scenes), study.downstream
    trainings = [name for name, section in study if isinstance(section, Training)]
    # One method's rows stand for all, as they differ only in their images.
    method = (
        downstream.methods or [m for m in study.methods if m != "recolored"] or study.methods
    )[-1]
    cut: dict[str, Any] = {name: changed(name) for name in trainings}
    cut |= {
        # No study's name can have a slash, so nothing takes these results for its own.
        "name": f"{study.name}/trial",
        "domains": {name: _cut(domain, scenes) for name, domain in study.domains.items()},
        "prepare": changed("prepare", max_frames=None, max_frames_per_video=SAMPLED_FRAMES),
        "simulate": changed("simulate", scenes=scenes),
        "labeller": changed(
            "labeller",
            scenes=min(scenes, study.labeller.scenes),
            # As in a large study, most frames are then labelled without stored features.
            frames=min(SAMPLED_FRAMES, study.labeller.frames),
            rounds=min(1, study.labeller.rounds),
            labelled_videos=[],
            seeds=None,
        ),
        "segmenter": changed("segmenter", labelled_videos=[]),
        "evaluate": changed("evaluate", cross_validate=False),
        "downstream": changed(
            "downstream",
            methods=[method],
            second_phases=downstream.second_phases[-1:],
            seeds=downstream.seeds[:1],
            labelled_videos=["all"],
        ),
        # Short jobs fit into the queue's gaps.
        "cluster": changed(
            "cluster",
            longest_minutes=min(LONGEST_MINUTES, study.cluster.longest_minutes or LONGEST_MINUTES),
        ),
    }
    return Study.model_construct(**dict(study) | cut)


def _cut(domain: Domain, scenes: int) -> Domain:
    def sample(source: Source | None) -> Source | None:
        return source and source.model_copy(update={"sample": True})

    phantom = domain.phantom and Phantom(
        videos=min(domain.phantom.videos, 2 * SAMPLED_PATIENTS),
        frames_per_video=min(domain.phantom.frames_per_video, SAMPLED_FRAMES),
    )
    return domain.model_copy(
        update={
            "frames": list(map(sample, domain.frames)),
            "labelled": sample(domain.labelled),
            "scenes": sample(domain.scenes),
            "phantom": phantom,
            "scene_count": min(scenes, domain.scene_count or scenes),
        }
    )
