"""Settings that a stored study may hold, and that are ignored with a warning."""

from typing import Any

from surgsynth.progress import log

RETIRED = {
    ("autoencoder",): "the method `painted` is the fast path now",
    ("resources", "autoencoder_train"): "that rule is gone",
    ("distill", "adversarial_weight"): "the finisher has replaced that critic",
}


def without_retired(values: dict[str, Any], place: tuple[str, ...] = ()) -> dict[str, Any]:
    kept = {}
    for key, value in values.items():
        if reason := RETIRED.get((*place, key)):
            log.warning("`%s` is ignored, and can be deleted: %s.", ".".join([*place, key]), reason)
        else:
            kept[key] = (
                without_retired(value, (key,)) if isinstance(value, dict) and not place else value
            )
    return kept
