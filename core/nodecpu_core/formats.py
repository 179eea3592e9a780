"""Figures as people read them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from math import expm1

_UNIX_TIMES = 1e9, 1e10  # other times count from the start of a recording


def percent(gap: float) -> str:
    """How much longer something takes, from the log of the ratio."""
    return f"{expm1(min(gap, 30)):.0%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def millicores(cores: float) -> str:
    return f"{cores * 1000:.0f}m"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:,.0f} {unit}" if seconds >= size * 99.95 else f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def timestamp(seconds: float) -> str:
    if _UNIX_TIMES[0] <= seconds < _UNIX_TIMES[1]:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return f"{seconds:.15g} s"
