"""Counters as Linux gave them for Python workers on two CPUs: free, under a quota, and beside busy loops.

Each row is for one second: messages, their total time, CPU time, throttled time, and cpu.pressure's "some" time,
which is what recordings of release 0.1.0 hold.
"""

import pytest

from nodecpu_core.analysis.detector import Detector
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.window import Window

MEASURED = {
    "one thread": {
        "free": (93.0, 1.0, 0.987, 0.0, 0.004),
        "Throttled": (63.5, 0.999, 0.699, 0.299, 0.301),
        "NodeContention": (64.0, 1.0, 0.718, 0.0, 0.172),
    },
    "six threads behind one lock": {
        "free": (89.3, 5.991, 0.983, 0.0, 0.13),
        "Throttled": (62.6, 5.968, 0.701, 0.319, 0.262),
        "NodeContention": (54.6, 5.98, 0.627, 0.0, 0.277),
    },
    "two processes": {
        "free": (173.6, 2.0, 1.977, 0.0, 0.011),
        "Throttled": (97.9, 1.992, 1.196, 0.775, 0.402),
        "NodeContention": (93.2, 1.999, 1.1, 0.0, 0.449),
    },
    "six processes": {
        "free": (165.9, 5.989, 1.961, 0.0, 1.0),
        "Throttled": (100.3, 5.982, 1.197, 0.776, 1.0),
        "NodeContention": (92.3, 5.991, 1.106, 0.0, 1.0),
    },
    "mostly idle and polling": {
        "free": (13.6, 0.155, 0.27, 0.0, 0.002),
        "Throttled": (10.2, 0.291, 0.211, 0.286, 0.288),
        "NodeContention": (12.6, 0.215, 0.274, 0.0, 0.106),
    },
    "four processes that mostly sleep": {
        "free": (54.7, 4.015, 0.628, 0.0, 0.06),
        "Throttled": (43.4, 3.996, 0.5, 0.434, 0.29),
    },
}


def window(pod, tick, row):
    count, total, cpu, throttled, pressure = (60 * value for value in row)
    return Window(
        workload="w",
        pod=pod,
        revision="r",
        node=f"node-{pod}",
        time=60 * tick,
        seconds=60,
        age_seconds=3600 + 60 * tick,
        count=count,
        sum_seconds=total,
        cpu_seconds=cpu,
        throttled_seconds=throttled,
        wait_seconds=max(0, pressure - throttled),
        speed=1000,
        peak_speed=1150,
    )


@pytest.mark.parametrize("slow_pods", [1, 3])
@pytest.mark.parametrize(
    ("app", "cause"), [(app, row) for app, rows in MEASURED.items() for row in rows if row != "free"]
)
def test_cause_and_size_match_what_the_workers_measured(app, cause, slow_pods):
    free, slow = MEASURED[app]["free"], MEASURED[app][cause]
    detector = Detector(Thresholds())
    for tick in range(20):
        detector.observe([window(str(i), tick, slow if i < slow_pods else free) for i in range(4)])
    assert {pod: each.cause for pod, each in detector.findings.items()} == {str(i): cause for i in range(slow_pods)}
    assert 1 + detector.findings["0"].slowdown == pytest.approx((slow[1] / slow[0]) / (free[1] / free[0]), rel=0.02)


@pytest.mark.parametrize("app", MEASURED)
@pytest.mark.parametrize(("row", "expected"), [("free", False), ("Throttled", True)])
def test_throttling_of_every_pod_is_seen(app, row, expected):
    detector = Detector(Thresholds())
    for tick in range(20):
        detector.observe([window(pod, tick, MEASURED[app][row]) for pod in "abc"])
    assert (detector.all_throttled, detector.findings) == (expected, {})
