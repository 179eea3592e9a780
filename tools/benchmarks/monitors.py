"""The operator with thousands of monitored pods, and then with twice as many more that no monitor selects."""

import argparse
import random
import time
import tracemalloc

from nodecpu_operator.variance.history import KEPT_WINDOWS, History
from prometheus_client.parser import text_string_to_metric_families

from nodecpu_core import names
from nodecpu_core.analysis.detector import Detector
from nodecpu_core.analysis.thresholds import Thresholds
from nodecpu_core.window import Window
from tools.benchmarks import plugin
from tools.benchmarks.scale import (
    cpu_of,
    cpu_seconds,
    make_fleet,
    make_pods,
    node_name,
    peak_mib,
    print_columns,
    send_all,
)
from tools.harness.chart import NAMESPACE
from tools.harness.client import monitors
from tools.harness.control_plane import ControlPlane
from tools.harness.installation import Daemon, Installation, labels_of
from tools.harness.objects import ensure_namespace
from tools.harness.processes import announce
from tools.harness.simulated_fleet import CPUS, METRIC, SimulatedFleet

REPLICAS = 20
NAMESPACES = 10
COMPARED_WINDOWS = 2
OTHER_METRICS = "".join(
    f"# HELP other_{family}_seconds Something else.\n# TYPE other_{family}_seconds histogram\n"
    + "".join(f'other_{family}_seconds_bucket{{route="/api/items",code="200",le="{le}"}} {le}\n' for le in range(14))
    for family in range(52)
)
COMMANDS = [
    ["top", "-n", "team-0"],
    ["top", "-n", "team-0", "deployment/app-0"],
    ["why", "-n", "team-0", "deployment/app-0"],
    ["why", "-n", "team-0", "deployment/app-0", "--html", "x"],
    ["record", "-n", "team-0", "app-0"],
    ["top", "-A"],
]


def window_seconds(size: int) -> int:
    """The default 60 s for 10,000 pods. A smaller fleet gets the same load from a shorter window, and ends sooner."""
    return max(1, round(60 * size / 10_000))


def build(cluster: Installation, fleet: SimulatedFleet, size: int) -> list:
    """Each replica of a workload is on another node, so every pod costs a request to an agent as well."""
    plane, nodes, workloads = cluster.plane, size // 2, size // REPLICAS
    announce(f"Making {nodes:,} nodes with agents, and {size:,} pods")
    make_fleet(plane, nodes)
    hosts = [fleet.simulate_host(node_name(number), cpu_of(number)) for number in range(nodes)]
    agent = labels_of(names.AGENT_SELECTOR)
    make_pods(plane, [(NAMESPACE, f"agent-{host.name}", host.name, agent, host.ip) for host in hosts], fleet.port)
    for team in range(NAMESPACES):
        ensure_namespace(plane.api, f"team-{team}")
    homes = [(f"team-{app % NAMESPACES}", f"app-{app}") for app in range(workloads)]
    workers = [fleet.simulate_worker(f"pod-{n}", hosts[n % nodes], OTHER_METRICS) for n in range(size)]
    wanted = [
        (homes[n // REPLICAS][0], each.name, each.host.name, {"app": homes[n // REPLICAS][1]}, each.ip)
        for n, each in enumerate(workers)
    ]
    for worker, uid in zip(workers, make_pods(plane, wanted, fleet.port), strict=True):
        worker.host.workers[uid] = worker

    def monitor(app):
        spec = {"selector": {"matchLabels": {"app": app}}, "metric": {"name": METRIC, "port": "http"}}
        spec["window"] = f"{window_seconds(size)}s"
        return {
            "apiVersion": names.API_VERSION,
            "kind": "ProcessingTimeMonitor",
            "metadata": {"name": app},
            "spec": spec,
        }

    send_all(plane, "POST", ((monitors(namespace), monitor(app)) for namespace, app in homes))
    plane.api.kubectl("create", "deployment", "app-0", "--namespace=team-0", "--image=none", f"--replicas={REPLICAS}")
    return workers


def counter(operator: Daemon, name: str, **labels: str) -> float:
    lines = "\n".join(line for line in operator.get("/metrics").text.splitlines() if line.startswith(name))
    samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def cores_over(operator: Daemon, seconds: int) -> float:
    before = cpu_seconds(operator)
    time.sleep(seconds)
    return (cpu_seconds(operator) - before) / seconds


def measure(cluster: Installation, fleet: SimulatedFleet, size: int, windows: int, growth: float) -> dict[str, str]:
    workers, seconds = build(cluster, fleet, size), window_seconds(size)
    operator = cluster.start_operator()
    announce(f"Running for {windows} windows")
    time.sleep((windows - COMPARED_WINDOWS) * seconds)
    scrapes = sum(worker.scrapes for worker in workers)
    cores, memory = cores_over(operator, COMPARED_WINDOWS * seconds), peak_mib(operator)
    scrapes = sum(worker.scrapes for worker in workers) - scrapes

    announce(f"Adding {2 * size:,} pods that no monitor selects")
    others = [
        (f"team-{n % NAMESPACES}", f"other-{n}", "elsewhere", {"app": "other"}, "127.0.0.1") for n in range(2 * size)
    ]
    make_pods(cluster.plane, others, fleet.port)
    crowded_cores, crowded_memory = cores_over(operator, COMPARED_WINDOWS * seconds), peak_mib(operator)
    figures = {
        "Monitors, nodes": f"{size // REPLICAS:,}, {size // 2:,}",
        "Window": f"{seconds} s",
        "Metrics served by each pod": f"{len(OTHER_METRICS) / 1000:.0f} kB",
        "Scrapes of each pod a window (target: 1)": f"{scrapes / size / COMPARED_WINDOWS:.2f}",
        "Windows missed (target: 0)": f"{counter(operator, 'nodecpu_operator_missed_windows_total'):g}",
        "Scrapes failed": f"{counter(operator, 'nodecpu_operator_scrapes_total', result='error'):g}",
        "Pods flagged, of those on slow nodes": f"{counter(operator, 'nodecpu_monitor_findings'):g} of {size // 10}",
        "Cores (target: 0.5)": f"{cores:.3f}",
        f"Peak memory after {windows} windows (target: 256 MiB)": f"{memory} MiB",
        "... with full histories, projected": f"{memory + growth:.0f} MiB",
        "With twice as many unselected pods: cores": f"{crowded_cores:.3f}",
        "With twice as many unselected pods: peak memory": f"{crowded_memory} MiB",
    }
    figures |= plugin.time_commands(cluster.api, operator, COMMANDS)
    return figures | {"Peak memory after those commands": f"{peak_mib(operator)} MiB"}


def growth_mib(size: int, windows: int) -> float:
    """How much more the detectors and histories come to hold once they are full, which takes over an hour live."""
    noise, sample = random.Random(size), 10

    def window(app, pod, number):
        def about(value):
            return float(f"{value * noise.gauss(1, 0.03):.4g}")

        _, model, mhz, speed, machine = CPUS[cpu_of(pod)]
        who = {"workload": f"app-{app}", "pod": f"app-{app}-{pod}", "revision": "r", "node": node_name(pod)}
        times = {"time": 1.8e9 + 60 * number, "seconds": about(60), "age_seconds": 3600 + 60 * number}
        work = {"count": round(about(10 * speed)), "sum_seconds": about(54), "variability": about(0.3)}
        cpu = {"cpu_seconds": about(50), "throttled_seconds": about(0.1), "wait_seconds": about(0.2)}
        node = {"cpu_model": model, "cpu_class": f"{model}-{mhz}", "machine_type": machine}
        return Window(**who, **times, **work, **cpu, **node, speed=about(speed), peak_speed=about(speed * 1.03))

    tracemalloc.start()
    kept, held = [(Detector(Thresholds()), History()) for _ in range(sample)], []
    for number in range(max(windows, 2 * KEPT_WINDOWS)):
        for app, (detector, history) in enumerate(kept):
            detector.observe(latest := [window(app, pod, number) for pod in range(REPLICAS)])
            history.add(latest)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    return (max(held) - held[max(0, windows - 3)]) * size / (sample * REPLICAS) / 2**20


def main(sizes=(1000, 10_000), windows=14) -> None:
    columns = {}
    for size in sizes:
        growth = growth_mib(size, windows)  # before any other thread allocates
        with ControlPlane(audit=False) as plane, SimulatedFleet(cluster := Installation(plane)) as fleet:
            try:
                columns[f"{size:,} pods"] = measure(cluster, fleet, size, windows, growth)
            finally:
                cluster.stop_processes()
    print_columns("Monitors", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=[1000, 10_000], help="numbers of monitored pods")
    parser.add_argument("--windows", type=int, default=14, help="how long to run; findings open after about 13")
    main(**vars(parser.parse_args()))
