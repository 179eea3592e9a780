"""Scores whole verdicts on workloads that invite a wrong one, and how soon a doubling is flagged."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, median
from typing import NamedTuple

from tools.scorers.replaying import JsonObject, replay

START, WINDOW, WINDOWS, ONSET = 1_800_000_000, 60, 180, 60


class Node(NamedTuple):
    model: str
    speed: float
    extra_io: float = 0
    """More time off the CPU, as a share of a message's time: a farther zone, say."""
    probe_error: float = 1
    """How much faster the probe finds it than the workload does."""


ICE, ZEN, OLD = Node("icelake", 1400), Node("zen3", 1400), Node("broadwell", 1000)


@dataclass(frozen=True)
class Workload:
    nodes: list[Node]
    pods_per_node: int = 1
    cpu_share: float = 0.9
    messages: float = 600
    message_spread: float = 0.5
    pod_spread: float = 0.03
    """How much the pods' own messages differ for good, as with sticky partitions."""
    late_nodes: int = 0
    """The pods of the last so many nodes start at ONSET."""
    warm_up: tuple[float, float] = (0, 1)
    """How much slower a new process is, and over how many windows that fades."""
    churn: float = 0
    fault: tuple[str, float] = ("", 1)
    """From ONSET, the first node's pods take so many times as long: "clock", "wait" or "limit"."""


HEALTHY = {
    "the faster class is in a farther zone": Workload([ICE._replace(extra_io=0.3)] * 3 + [OLD] * 3, cpu_share=0.05),
    "5 messages a minute, heavy tail": Workload([ICE, ZEN] * 3, messages=5, message_spread=2),
    "20 messages a minute, heavy tail": Workload([ICE, ZEN] * 3, messages=20, message_spread=2),
    "sticky partitions, 12 nodes": Workload([ICE, ZEN] * 6, pod_spread=0.25),
    "sticky partitions, 4 nodes": Workload([ICE, ZEN] * 2, 3, pod_spread=0.15),
    "scale-up with a slow warm-up": Workload(
        [ICE] * 3 + [ZEN._replace(speed=1450)] * 3, 2, late_nodes=3, warm_up=(0.6, 10)
    ),
    "autoscaler churn": Workload([ICE, ZEN] * 3, 2, churn=0.02, warm_up=(0.8, 3)),
}
# The probe finds these nodes slower, but their CPUs do not slow the workload.
DOUBTED = ZEN._replace(probe_error=0.94)
MISLEADING = {
    "the slower class is in a farther zone": Workload([OLD._replace(extra_io=0.3)] * 3 + [ICE] * 3, cpu_share=0.05),
    "a farther zone, half the time on the CPU": Workload([DOUBTED._replace(extra_io=0.15), ICE] * 3, cpu_share=0.5),
    "20 messages a minute": Workload([ICE, DOUBTED] * 3, messages=20, message_spread=2),
    "sticky partitions": Workload([ICE, DOUBTED] * 2, 3, pod_spread=0.15),
    "several pods on each node": Workload([ICE, DOUBTED], 6, pod_spread=0.05),
    "scale-up with a slow warm-up": Workload([ICE] * 3 + [DOUBTED] * 3, 2, late_nodes=3, warm_up=(0.6, 10)),
    "autoscaler churn": Workload([ICE, DOUBTED] * 3, 2, churn=0.02, warm_up=(0.8, 3)),
}
SLOW = {
    "a slower class": Workload([OLD, ICE, ICE], 2),
    "a slower class, little traffic": Workload([OLD, ICE, ICE], 2, messages=5, message_spread=2),
    "a slower class, sticky partitions": Workload([OLD, ICE, ICE], 2, pod_spread=0.15),
    "a slower class, short lives": Workload([OLD, ICE, ICE], 2, churn=0.05),
}
SUDDEN = {
    "SlowerCpu": Workload([ICE] * 4, fault=("clock", 2)),
    "NodeContention": Workload([ICE] * 4, fault=("wait", 2)),
    "Throttled": Workload([ICE] * 4, fault=("limit", 2)),
}


class Replica(NamedTuple):
    name: str
    node: int
    born: int
    cost: float


def record(name: str, load: Workload, rng: random.Random) -> Iterator[JsonObject]:
    def new_pod(node: int, born: int) -> Replica:
        return Replica(f"pod-{node}-{rng.getrandbits(32):x}", node, born, noise(load.pod_spread))

    def noise(spread: float) -> float:
        return rng.lognormvariate(0, spread)

    first_late = len(load.nodes) - load.late_nodes
    pods = [
        new_pod(n, ONSET if n >= first_late else -1000)
        for n in range(len(load.nodes))
        for _ in range(load.pods_per_node)
    ]
    luck, tail = [noise(0.01) for _ in load.nodes], math.log1p(load.message_spread**2)
    for t in range(WINDOWS):
        pods = [new_pod(pod.node, t) if rng.random() < load.churn else pod for pod in pods]
        for pod in (pod for pod in pods if pod.born < t):
            node = load.nodes[pod.node]
            excess = {load.fault[0]: load.fault[1] - 1} if pod.node == 0 and t >= ONSET else {}
            count = max(0, round(rng.gauss(load.messages, math.sqrt(load.messages))))
            few = sum(rng.lognormvariate(-tail / 2, math.sqrt(tail)) for _ in range(count)) if count < 40 else None
            work = (
                0.03
                * pod.cost
                * noise(0.02)
                * (count * noise(load.message_spread / math.sqrt(count)) if few is None else few)
            )
            speed = node.speed / (1 + excess.get("clock", 0))
            cpu = (
                work
                * load.cpu_share
                * ICE.speed
                / speed
                * (1 + load.warm_up[0] * math.exp((pod.born - t) / load.warm_up[1]))
            )
            wait, throttled = cpu * (rng.uniform(0.005, 0.02) + excess.get("wait", 0)), cpu * excess.get("limit", 0)
            probed = speed * luck[pod.node] * node.probe_error
            yield {
                "workload": name, "pod": pod.name, "revision": "r", "node": f"node-{pod.node}",
                "time": START + WINDOW * (t + 1), "seconds": WINDOW, "ageSeconds": WINDOW * (t - pod.born),
                "count": count, "sumSeconds": cpu + wait + throttled + work * (1 - load.cpu_share + node.extra_io),
                "cpuSeconds": cpu + 0.05, "throttledSeconds": throttled, "waitSeconds": wait, "benchmark": "v1",
                "cpuModel": node.model, "cpuClass": f"{node.model}-3000", "machineType": f"{node.model}.large",
                "speed": round(probed * noise(0.01)), "peakSpeed": round(probed * 1.02 * noise(0.005)),
            }  # fmt: skip


def blamed_shares(kinds: dict[str, Workload], rng: random.Random, runs: int) -> dict[str, float]:
    """For each kind of workload, the share that is ever blamed on node CPU."""
    reply = _replay(kinds, rng, runs)
    blamed = {w["workload"] for w in reply["workloads"] if any(v["verdict"] == "UnevenNodeCpu" for v in w["verdicts"])}
    return {kind: sum(f"{kind}/{run}" in blamed for run in range(runs)) / runs for kind in kinds}


def doubling_delays(rng: random.Random, runs: int) -> dict[str, float]:
    """For each cause, the median number of windows."""
    findings = reversed(_replay(SUDDEN, rng, runs)["findings"])
    opened = {(f["workload"], f["cause"]): f["openedAt"] for f in findings if f["pod"].startswith("pod-0-")}
    times = {cause: [opened.get((f"{cause}/{run}", cause), math.inf) for run in range(runs)] for cause in SUDDEN}
    return {cause: (median(each) - START) / WINDOW - ONSET for cause, each in times.items()}


def _replay(kinds: dict[str, Workload], rng: random.Random, runs: int) -> JsonObject:
    return replay(
        line for kind, load in kinds.items() for i in range(runs) for line in record(f"{kind}/{i}", load, rng)
    )


def score(seed: int, runs: int = 20) -> dict[str, float]:
    rng = random.Random(seed)
    return {
        "healthy workloads ever blamed": fmean(blamed_shares(HEALTHY, rng, runs).values()),
        "the same, where the probe misleads": fmean(blamed_shares(MISLEADING, rng, runs).values()),
        "slow workloads found": fmean(blamed_shares(SLOW, rng, runs).values()),
        "windows until a doubling is flagged": max(doubling_delays(rng, runs).values()),
    }
