"""Averages that a few wild values do not move."""

from collections.abc import Iterable


def trimmed_mean(values: Iterable[float]) -> float:
    """The mean of what is left without the lowest and the highest quarter."""
    ordered = sorted(values)
    size = len(ordered)
    cut = (size + 1) >> 2
    return sum(ordered[cut : size - cut]) / (size - 2 * cut)


def steady_mean(values: Iterable[float]) -> float:
    """The mean without the lowest and the highest value. It is near what users measure, yet outlasts one stall."""
    ordered = sorted(values)
    kept = ordered[1:-1] or ordered
    return sum(kept) / len(kept)


def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
