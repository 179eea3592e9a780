"""Expresses a pod's recent CPU use in every unit."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from nodecpu_core.report import Spent, Spread, Usage


class NodeCapacity(NamedTuple):
    """What use is a share of."""

    logical_cpus: int
    total_mhz: int | None = None
    advertised_cpus: float | None = None


class UsageSample(NamedTuple):
    at_seconds: float
    cpu_seconds: float


def usage(samples: Sequence[UsageSample], spent: Spent, capacity: NodeCapacity) -> Usage | None:
    """None until there are two samples. They must not span a counter reset."""
    cores = [(b.cpu_seconds - a.cpu_seconds) / (b.at_seconds - a.at_seconds) for a, b in itertools.pairwise(samples)]
    if not cores:
        return None
    mean = sum(cores) / len(cores)
    stddev = math.sqrt(sum((rate - mean) ** 2 for rate in cores) / len(cores))
    figures = {"current": cores[-1], "min": min(cores), "mean": mean, "max": max(cores), "stddev": stddev}

    def in_units(whole_node: float) -> Spread:
        per_core = whole_node / capacity.logical_cpus
        return Spread(**{name: round(value * per_core, 3) for name, value in figures.items()})

    throttled, waiting = spent.throttled_seconds, spent.wait_seconds
    wanted = spent.cpu_seconds + (throttled or 0) + (waiting or 0)

    def percent(seconds: float | None) -> float | None:
        return None if seconds is None else round(100 * seconds / (wanted or 1), 2)

    return Usage(
        samples=len(cores),
        core_percent=in_units(100 * capacity.logical_cpus),
        millicores=in_units(1000 * capacity.logical_cpus),
        node_percent=in_units(100),
        mhz=in_units(capacity.total_mhz) if capacity.total_mhz else None,
        milli_vcores=in_units(1000 * capacity.advertised_cpus) if capacity.advertised_cpus else None,
        throttled_percent=percent(throttled),
        waiting_percent=percent(waiting),
    )
