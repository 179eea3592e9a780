"""The API server's load before and after 100 monitors that match nothing, at 1 s windows."""

import argparse
import time
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from tools.benchmarks.meter import MetricsPage
from tools.benchmarks.population import Population, make_monitors
from tools.benchmarks.scale import cpu_seconds, fresh_cluster, print_columns
from tools.harness.client import monitors
from tools.harness.control_plane import ControlPlane
from tools.harness.installation import OPERATOR_USER, Daemon, Installation
from tools.harness.processes import announce
from tools.harness.waiting import eventually

SIZES = (3000, 30_000)
MONITORS = 100
PHASE_SECONDS = 20
SLICE_SECONDS = 2
SETTLING_SECONDS = 5
NAMESPACE = "team-0"


class Load(NamedTuple):
    mean_cores: float
    median_cores: float
    """Over short slices, which leaves out the API server's occasional collection of its garbage."""
    operator_cores: float
    requests: int
    writes: int


def load_over(seconds: int, plane: ControlPlane, operator: Daemon) -> Load:
    plane.forget_requests()
    slices, operator_before = [], cpu_seconds(operator)
    for _ in range(seconds // SLICE_SECONDS):
        before = cpu_seconds(plane.api_server)
        time.sleep(SLICE_SECONDS)
        slices.append((cpu_seconds(plane.api_server) - before) / SLICE_SECONDS)
    operator.require_running()
    operator_cores = (cpu_seconds(operator) - operator_before) / (len(slices) * SLICE_SECONDS)
    requests = sum(request.resource != "leases" for request in plane.requests(OPERATOR_USER))
    return Load(fmean(slices), median(slices), operator_cores, requests, len(plane.writes(OPERATOR_USER)))


def measure(cluster: Installation, size: int, seconds: int) -> dict[str, str]:
    # A list by label walks its whole namespace, so one namespace is the worst case.
    plane, population = cluster.plane, Population(cluster, size, namespaces=1)
    population.make_nodes()
    population.make_pods()
    operator = cluster.start_operator(wait=False)
    operator.wait_until_ready(600)
    eventually(lambda: not MetricsPage(operator).total("nodecpu_operator_label_backlog"), 600, interval=1)
    time.sleep(SETTLING_SECONDS)
    announce(f"Measuring two baselines of {seconds} s")
    first, second = load_over(seconds, plane, operator), load_over(seconds, plane, operator)

    announce(f"Adding {MONITORS} monitors, and measuring again")
    make_monitors(plane, [(NAMESPACE, f"nothing-{number}") for number in range(MONITORS)], window_seconds=1)
    eventually(lambda: all("status" in each for each in cluster.api.items(monitors(NAMESPACE))), 120, interval=1)
    time.sleep(SETTLING_SECONDS)
    loads = first, second, load_over(seconds, plane, operator)

    def row(field: str, form: str = "") -> str:
        return ", ".join(format(getattr(load, field), form) for load in loads)

    def change(field: str) -> str:
        one, other, after = (getattr(load, field) for load in loads)
        return f"{after - (one + other) / 2:+.3f}, {abs(one - other):.3f}"

    return {
        "Each list is: baseline, baseline, with the monitors": f"{seconds} s each",
        "The API server's cores, mean": row("mean_cores", ".3f"),
        "... added by the monitors, and between the baselines": change("mean_cores"),
        f"The API server's cores, median over {SLICE_SECONDS} s slices": row("median_cores", ".3f"),
        "... added (target: noise), and between the baselines": change("median_cores"),
        "The operator's requests, the Lease aside": row("requests"),
        "Its writes, the Lease aside (target: 0)": row("writes"),
        "Its cores": row("operator_cores", ".3f"),
    }


def main(sizes: Sequence[int] = SIZES, seconds: int = PHASE_SECONDS) -> None:
    columns = {}
    for size in sizes:
        with fresh_cluster() as cluster:
            columns[f"{size:,} pods"] = measure(cluster, size, seconds)
    print_columns("Monitors that match nothing", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES, help="numbers of pods")
    parser.add_argument("--seconds", type=int, default=PHASE_SECONDS, help="the length of each of the three phases")
    main(**vars(parser.parse_args()))
