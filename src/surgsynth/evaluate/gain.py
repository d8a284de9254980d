"""How much better one row of a table is than another, and how surely."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from surgsynth.evaluate.overlap import class_scores, mean_of_named


class Gain(NamedTuple):
    """In mean Dice, with a 95% interval. That is NaN with one seed or one patient."""

    value: float
    low: float
    high: float


def paired_gain(ours: np.ndarray, baseline: np.ndarray) -> Gain:
    """From matrices (seed, patient, true, predicted).

    The luck of training and the choice of patients each get Student's margin, with their own few
    degrees of freedom. Joined as by Banerjee (1961), they hold whichever of the two is larger.
    """
    seeds, patients = ours.shape[:2]
    whole = [row.sum(1, keepdims=True) for row in (ours, baseline)]
    by_seed = (_dice(whole[0]) - _dice(whole[1]))[:, 0]
    gain = float(by_seed.mean())
    if min(seeds, patients) < 2:
        return Gain(gain, np.nan, np.nan)
    without_each = (_dice(whole[0] - ours) - _dice(whole[1] - baseline)).mean(0)
    margin = np.hypot(
        stdtrit(seeds - 1, 0.975) * by_seed.std(ddof=1) / np.sqrt(seeds),
        stdtrit(patients - 1, 0.975) * without_each.std() * np.sqrt(patients - 1),  # Jackknife.
    )
    return Gain(gain, gain - margin, gain + margin)


def gain_over_best(ours: np.ndarray, rivals: Sequence[np.ndarray]) -> Gain:
    """The luckiest of several rivals would feign harm, so only the first sets the upper end."""
    gains = [paired_gain(ours, rival) for rival in rivals]
    return Gain(min(g.value for g in gains), min(g.low for g in gains), gains[0].high)


def _dice(confusions: np.ndarray) -> np.ndarray:
    return mean_of_named(class_scores(confusions)["Dice"])
