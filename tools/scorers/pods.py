"""Scores the findings on single pods: faults of 15% and 25% among noisy replicas, and healthy workloads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.random import Generator

from tools.scorers.replaying import JsonObject, replay

WINDOW, ONSET, FAULT_WINDOWS, HEALTHY_WINDOWS = 60, 30, 90, 360
NODE_CAUSES = {"SlowerCpu", "NodeContention"}
CPU_CAUSES = NODE_CAUSES | {"Throttled"}
FAULTS = {
    "one pod on a slower model": "SlowerCpu",
    "half on a slower model": "SlowerCpu",
    "clock drops": "SlowerCpu",
    "busy sibling threads": "NodeContention",
    "run-queue wait": "NodeContention",
    "own limit": "Throttled",
}
HEALTHY = ["identical nodes", "mixed models, equally fast", "slower nodes, waiting on I/O", "one pod slow off CPU"]


@dataclass
class Case:
    """One workload's life. Arrays are [pod, window]; times are per message, in units of a typical one."""

    kind: str
    size: float
    cause: str | None
    slow: np.ndarray
    onset: np.ndarray
    messages: float
    age: np.ndarray
    cpu: np.ndarray
    off_cpu: np.ndarray
    throttled: np.ndarray
    wait: np.ndarray
    speed: np.ndarray
    peak_speed: np.ndarray
    model: np.ndarray
    node: np.ndarray
    counter_bias: tuple[float, float, float] = (1, 1, 1)


def drifting(rng: Generator, shape: tuple[int, int], memory: float) -> np.ndarray:
    """Heavy-tailed noise with the given lag-1 autocorrelation."""
    x = heavy_tailed(rng, shape)
    for t in range(1, shape[-1]):
        x[..., t] = memory * x[..., t - 1] + np.sqrt(1 - memory**2) * x[..., t]
    return x


def draw_noise(rng: Generator) -> tuple[float, float, float, float]:
    """How much processes, windows and messages differ, and how alike neighbouring windows are.

    The medians and tails are those of 586 Java benchmarks in the ICPE data challenge's JMH series.
    """
    pod, window = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]])
    spreads = 0.019 * np.exp(1.1 * pod), 0.024 * np.exp(1.2 * window)
    return *spreads, rng.normal(0.22, 0.25), 0.096 * np.exp(1.55 * rng.normal())


def heavy_tailed(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_t(4, shape) / 2**0.5


def healthy(rng: Generator, kind: str, pods: int, windows: int, on_cpu: float) -> Case:
    """Identical nodes, with the noise of one program."""
    shape, t = (pods, windows), np.arange(windows)
    heavy = partial(heavy_tailed, rng)
    pod_spread, window_spread, memory, message_spread = draw_noise(rng)
    messages = np.exp(rng.uniform(np.log(30), np.log(3000)))
    host = rng.uniform(0.005, 0.03) * heavy((pods, 1))
    age = t - rng.integers(0, 6, (pods, 1))
    load = 0.25 * np.sin(t / 229 + rng.uniform(0, 6.3)) + 0.08 * drifting(rng, (1, windows), 0.8)
    work = load + np.clip(message_spread, 0.3, 1.5) / np.sqrt(messages) * heavy(shape)
    warm_up = 1 + np.exp(rng.uniform(np.log(0.15), np.log(3))) * np.exp(-np.maximum(age, 0) / rng.uniform(0.5, 3))
    own = pod_spread * heavy((pods, 1)) + window_spread * drifting(rng, shape, np.clip(memory, 0, 0.95))
    cpu = on_cpu * warm_up * np.exp(work + host + own)
    off_cpu = (1 - on_cpu) * np.exp(work + 0.03 * heavy((pods, 1)) + 0.1 * drifting(rng, shape, 0.5))
    off_cpu += (rng.random(shape) < 0.01) * 0.3 * rng.pareto(1.5, shape)
    burst = rng.random(shape) < 0.002
    burst |= np.roll(burst, 1, -1) | np.roll(burst, 2, -1)
    wait = rng.uniform(0, 0.02, (pods, 1)) * rng.gamma(2, 0.5, shape) + burst * rng.uniform(0.1, 0.5, (pods, 1))
    peak = 1000 * np.exp(-0.3 * host + 0.01 * heavy((pods, 1))) * np.ones(shape)
    return Case(
        kind=kind, size=0, cause=None, slow=np.zeros(pods, bool), onset=np.full(pods, ONSET), messages=messages,
        age=age, cpu=cpu, off_cpu=off_cpu, throttled=cpu * rng.uniform(0, 0.02) * rng.gamma(2, 0.5, shape),
        wait=cpu * wait, speed=peak * np.exp(-np.abs(0.01 * heavy(shape))), peak_speed=peak,
        model=np.zeros(pods, int), node=np.arange(pods),
        counter_bias=(rng.uniform(1, 1.1), rng.uniform(0.7, 1.3), rng.uniform(0.7, 1.3)),
    )  # fmt: skip


def move_to_other_model(rng: Generator, case: Case, pods: int, slowdown: float) -> None:
    """The speed probe sees the gap between two models only roughly, as real probes do."""
    seen = np.exp(-np.log1p(slowdown) - 0.08 * rng.normal())
    case.model[:pods] = 1
    case.cpu[:pods] *= 1 + slowdown
    case.speed[:pods] *= seen
    case.peak_speed[:pods] *= seen
    case.onset = (case.age < 0).sum(1)


def simulate(rng: Generator, kind: str, pods: int, size: float = 0.0) -> Case:
    on_cpu = rng.uniform(0.03, 0.12) if kind == "slower nodes, waiting on I/O" else rng.uniform(0.6, 1)
    case = healthy(rng, kind, pods, FAULT_WINDOWS if size else HEALTHY_WINDOWS, on_cpu)
    case.size, case.cause = size, FAULTS.get(kind)
    affected = pods // 2 if kind.startswith(("half", "mixed", "slower nodes")) else 1
    case.slow[:affected] = bool(size)
    after = np.s_[0, ONSET:]
    extra = (case.cpu + case.off_cpu)[after] * rng.gamma(8, 1 / 8, case.cpu[after].shape)
    if kind in ("one pod on a slower model", "half on a slower model", "mixed models, equally fast"):
        move_to_other_model(rng, case, affected, size / on_cpu)
    elif kind == "slower nodes, waiting on I/O":
        move_to_other_model(rng, case, affected, 0.25)
    elif kind == "clock drops":  # even the best probe burst of a window is slower
        seen = (1 + size / on_cpu) ** -rng.uniform(0.8, 1.3)
        case.cpu[after] *= 1 + size / on_cpu
        case.speed[after] *= seen
        case.peak_speed[after] *= seen
    elif kind == "busy sibling threads":  # the best burst is as fast as ever; the typical one is not
        slowdown = 1 + size / on_cpu * rng.gamma(8, 1 / 8, extra.shape)
        case.cpu[after] *= slowdown
        case.speed[after] *= slowdown ** -rng.uniform(0.6, 1.4) * np.exp(-np.abs(0.03 * rng.normal(size=extra.shape)))
    elif kind == "run-queue wait":
        case.wait[after] += size * extra
    elif kind == "own limit":
        case.throttled[after] += size * extra
    elif kind == "one pod slow off CPU":
        case.off_cpu[after] += 0.4 * extra
    return case


def standard_cases(rng: Generator, runs: int) -> Iterator[Case]:
    for pods in (3, 6, 20):
        for _ in range(runs // 4 if pods == 20 else runs):
            yield from (simulate(rng, kind, pods, size) for kind in FAULTS for size in (0.15, 0.25))
            yield from (simulate(rng, kind, pods) for kind in HEALTHY)


def recording(rng: Generator, name: str, case: Case) -> Iterator[JsonObject]:
    """The case as lines of a recording."""
    wall = case.cpu + case.off_cpu + case.throttled + case.wait
    unit = 0.9 * WINDOW / case.messages
    count = np.floor(case.messages / wall + rng.random(wall.shape))
    totals = {"sumSeconds": wall * count * unit}
    counters = (
        ("cpuSeconds", case.cpu, 0.02),
        ("throttledSeconds", case.throttled, 0.1),
        ("waitSeconds", case.wait, 0.1),
    )
    for (key, values, error), bias in zip(counters, case.counter_bias, strict=True):
        totals[key] = values * count * unit * bias * np.exp(error * rng.normal(size=wall.shape))
    for t, p in np.argwhere(case.age.T >= 0).tolist():
        line = {"workload": name, "time": (t + 1) * WINDOW, "seconds": WINDOW, "pod": f"pod-{p}",
                "revision": "r", "ageSeconds": (int(case.age[p, t]) + 1) * WINDOW,
                "node": f"node-{case.node[p]}", "cpuModel": f"model-{case.model[p]}", "count": int(count[p, t]),
                "speed": round(case.speed[p, t], 1), "peakSpeed": round(case.peak_speed[p, t], 1)}  # fmt: skip
        yield line | {key: round(values[p, t], 4) for key, values in totals.items()}


@dataclass
class Tally:
    """Slow pods, those found with the right cause, false findings, workload-days, and delays in windows."""

    slow: int = 0
    found: int = 0
    false: int = 0
    days: float = 0.0
    delays: list[float] = field(default_factory=list)


def tally(cases: Iterable[Case], findings: Iterable[list[JsonObject]]) -> dict[tuple[str, float], Tally]:
    """By kind and size."""
    table: dict[tuple[str, float], Tally] = defaultdict(Tally)
    for case, found in zip(cases, findings, strict=True):
        row = table[case.kind, case.size]
        row.slow += int(case.slow.sum())
        row.days += case.cpu.shape[1] * WINDOW / 86400
        first: dict[int, float] = {}
        for finding in sorted(found, key=lambda f: f["openedAt"]):
            pod = int(finding["pod"].removeprefix("pod-"))
            delay = finding["openedAt"] / WINDOW - case.onset[pod]
            if case.slow[pod] and finding["cause"] == case.cause and delay > 0:
                first.setdefault(pod, delay)
            elif finding["cause"] in CPU_CAUSES:
                row.false += 1
        row.found += len(first)
        row.delays += first.values()
    return table


def score(seed: int, runs: int = 20) -> dict[str, float]:
    """Recall with the right cause, precision, false findings in a healthy day, and the median delay in windows."""
    rng = np.random.default_rng(seed)
    cases = list(standard_cases(rng, runs))
    findings: list[list[JsonObject]] = [[] for _ in cases]
    for finding in replay(line for i, case in enumerate(cases) for line in recording(rng, str(i), case))["findings"]:
        findings[int(finding["workload"])].append(finding)
    rows = tally(cases, findings).values()
    faulty, calm = [row for row in rows if row.slow], [row for row in rows if not row.slow]
    found = sum(row.found for row in faulty)
    return {
        "recall": float(np.mean([row.found / row.slow for row in faulty])),
        "precision": found / max(found + sum(row.false for row in faulty), 1),
        "false findings a healthy day": sum(row.false for row in calm) / sum(row.days for row in calm),
        "windows until a small fault is flagged": float(np.median([delay for row in faulty for delay in row.delays])),
    }
