"""Randomness addressed by name, so that no result depends on order, batches or shards."""

import hashlib
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def seed_for(*key: object) -> int:
    digest = hashlib.blake2b("\0".join(map(str, key)).encode(errors="replace"), digest_size=8)
    return int.from_bytes(digest.digest(), "little") >> 1


def rng_for(*key: object) -> np.random.Generator:
    return np.random.default_rng(seed_for(*key))


def shuffled(items: Iterable[T], *key: object) -> list[T]:
    """A seeded order in which a new item leaves the others' relative order alone."""
    return sorted(items, key=lambda item: seed_for(*key, item))
