"""Sorts nodes into groups, and gives a group's typical figure."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from statistics import median_low
from typing import TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def grouped(items: Iterable[T], key: Callable[[T], K | None]) -> dict[K, list[T]]:
    """Items without a key are left out."""
    groups: defaultdict[K, list[T]] = defaultdict(list)
    for item in items:
        if (name := key(item)) is not None:
            groups[name].append(item)
    return groups


def typical(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value]
    return median_low(known) if known else None
