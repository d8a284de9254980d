"""Which frames to label. Choosing by the model's doubt, or by typical looks, did no better."""

from collections.abc import Sequence

import numpy as np


def choose_frames(patients: Sequence[str], count: int, rng: np.random.Generator) -> list[int]:
    """Patients get equal shares. Each one's frames are cut into that many stretches of time, and
    each stretch gives one at random."""
    luck, cases = rng.random(len(patients)), np.unique(patients, return_inverse=True)[1]
    groups = np.split(np.argsort(cases, kind="stable"), np.cumsum(np.bincount(cases))[:-1])
    groups.sort(key=lambda numbers: -luck[numbers].mean())
    turns = sorted(
        (turn, place) for place, group in enumerate(groups) for turn in range(len(group))
    )
    shares = np.bincount([place for _, place in turns[:count]], minlength=len(groups))
    return sorted(
        int(stretch[luck[stretch].argmax()])
        for group, share in zip(groups, shares, strict=True)
        for stretch in (np.array_split(group, share) if share else ())
    )
