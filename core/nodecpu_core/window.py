"""The detector's whole input, which is also one line of a recording."""

from typing import Annotated, Any

import msgspec


class Group(msgspec.Struct, rename="camel", gc=False):
    """The messages of one kind that finished in a window."""

    count: float
    sum_seconds: float


class Window(msgspec.Struct, rename="camel", kw_only=True, omit_defaults=True, gc=False):
    """What one pod did in one window."""

    workload: str
    pod: str
    revision: str
    node: str
    time: float
    seconds: float
    age_seconds: float
    count: float
    sum_seconds: float
    # The metric's unit is not known, so `sum_seconds` and the groups' sums are in that unit and not in seconds.
    unit_unknown: bool = False
    groups: dict[str, Group] | None = None
    # The standard deviation of the window's message times over their mean, from histogram buckets.
    variability: float | None = None
    cpu_seconds: float | None = None
    throttled_seconds: float | None = None
    wait_seconds: float | None = None
    # The part of `wait_seconds` that the hypervisor withheld.
    steal_seconds: float | None = None
    limit_cores: float | None = None
    request_cores: float | None = None
    node_cpus: int | None = None
    exclusive_cpus: bool = False
    cpu_model: str | None = None
    cpu_class: str | None = None
    machine_type: str | None = None
    speed: float | None = None
    peak_speed: float | None = None
    benchmark: str | None = None
    # The monitor's, where that is not the default.
    tolerance_percent: Annotated[float, msgspec.Meta(ge=1, le=1000)] | None = None
    # The pod has ended or is no longer selected, and the line holds no figures.
    gone: bool = False

    @staticmethod
    def departure(workload: str, pod: str, time: float, seconds: float) -> "Window":
        nothing: dict[str, Any] = {"revision": "", "node": "", "age_seconds": 0, "count": 0, "sum_seconds": 0}
        return Window(workload=workload, pod=pod, time=time, seconds=seconds, gone=True, **nothing)
