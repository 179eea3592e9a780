"""The operator on the largest cluster that Kubernetes supports, with a third of the pods timed and full histories."""

import argparse
import itertools
import signal
import sys
import time
from collections.abc import Sequence
from statistics import median

from tools.benchmarks import plugin
from tools.benchmarks.aged_operator import AGED_LINE
from tools.benchmarks.meter import MetricsPage, expense_over, losses
from tools.benchmarks.population import PODS_ON_NODE, REPLICAS, Population
from tools.benchmarks.scale import cpu_seconds, fresh_cluster, node_name, peak_mib, print_columns
from tools.harness.client import NODES, PROFILES
from tools.harness.installation import Daemon, Installation
from tools.harness.objects import make_node, make_profile
from tools.harness.processes import announce
from tools.harness.simulated_fleet import spec_of
from tools.harness.waiting import eventually

SIZES = (500, 5000)
NAMESPACES = 20
WINDOWS_BEFORE_AGING = 2
# The detector works harder in every fourth window.
MEASURED_WINDOWS = 4
COMMANDS = [
    ["top", "-n", "team-0"],
    ["top", "-n", "team-0", "deployment/app-0"],
    ["why", "-n", "team-0", "deployment/app-0"],
    ["why", "-n", "team-0", "deployment/app-0", "--html", "x"],
    ["record", "-n", "team-0", "app-0"],
    ["top", "-A"],
]


class AgedInstallation(Installation):
    """Its operator fills every monitor's history on SIGUSR1, which takes over an hour live."""

    def _program(self, name: str) -> list[object]:
        return [sys.executable, "-m", "tools.benchmarks.aged_operator"]


def window_seconds(nodes: int) -> int:
    """The default 60 s for 5,000 nodes. A smaller cluster gets the same load from a shorter window, and ends sooner."""
    return max(1, round(60 * nodes / 5000))


def label_fleet(cluster: Installation, nodes: int) -> None:
    """Beforehand, so that a new node's wait is not that of a cold fleet, which `labels` measures."""
    announce("Labelling them")
    operator = cluster.start_operator()
    eventually(lambda: "status" in cluster.api.get(f"{PROFILES}/{node_name(nodes - 1)}"), 600, interval=0.5)
    eventually(lambda: not MetricsPage(operator).total("nodecpu_operator_label_backlog"), 600, interval=1)
    operator.stop()


def seconds_to_label(cluster: Installation, name: str) -> float:
    make_profile(cluster.api, make_node(cluster.api, name), **spec_of("fast"))
    started = time.monotonic()
    eventually(lambda: cluster.api.labels(f"{NODES}/{name}"), 600, interval=0.05, what=f"the labels of {name}")
    return time.monotonic() - started


def start_while_nodes_join(cluster: Installation, seconds: int) -> tuple[Daemon, dict[str, str]]:
    announce("Starting the operator, and adding nodes until it is ready")
    started = time.monotonic()
    operator = cluster.start_operator(wait=False, env={"NODECPU_WINDOW": f"{seconds}s"})
    first, later = seconds_to_label(cluster, "new-node"), []
    for number in itertools.count():
        operator.require_running()
        if operator.get("/readyz").ok:
            break
        later.append(seconds_to_label(cluster, f"new-node-{number}"))
        time.sleep(0.5)
    waits = f"{median(later):.2f}, {max(later):.2f} s of {len(later)}" if later else "it was ready first"
    return operator, {
        "Ready, from the process's start": f"{time.monotonic() - started:.1f} s",
        "... its CPU time and peak memory until then": f"{cpu_seconds(operator):.1f} s, {peak_mib(operator)} MiB",
        "A new node labelled, from the process's start": f"{first:.1f} s",
        "... later ones until ready: median, worst (target: 2 s)": waits,
    }


def fill_histories(operator: Daemon) -> None:
    def histories_are_full() -> bool:
        operator.require_running()
        return AGED_LINE in operator.log()

    announce("Filling the histories")
    operator.popen.send_signal(signal.SIGUSR1)
    eventually(histories_are_full, 1800, interval=1)


def measure(cluster: Installation, nodes: int, seconds: int, young: bool, commands: bool) -> dict[str, str]:
    population = Population(cluster, nodes * PODS_ON_NODE, timed_every=3, namespaces=NAMESPACES)
    population.make_nodes()
    label_fleet(cluster, population.nodes)
    population.make_pods()
    population.make_monitors(seconds)
    operator, start = start_while_nodes_join(cluster, seconds)
    announce("\n".join(f"  {row}: {figure}" for row, figure in start.items()))
    time.sleep(WINDOWS_BEFORE_AGING * seconds)
    if not young:
        fill_histories(operator)
    time.sleep(seconds)

    announce(f"Measuring for {MEASURED_WINDOWS * seconds} s")
    missed = MetricsPage(operator).total("nodecpu_operator_missed_windows_total")
    api_server, simulator, timed = cluster.plane.api_server, population.simulator, len(population.timed)
    expense = expense_over(MEASURED_WINDOWS * seconds, population, operator, api_server, simulator)
    page, served = MetricsPage(operator), expense.served
    missed = page.total("nodecpu_operator_missed_windows_total") - missed
    figures = {
        "Pods, besides the agents": f"{nodes * PODS_ON_NODE:,}",
        "Timed pods that the operator follows": f"{page.total('nodecpu_monitor_pods'):,.0f} of {timed:,}",
        "Window, histories": f"{seconds} s, {'young' if young else 'full'}",
        **start,
        "Cores (target: 0.5)": f"{expense.cores(operator):.3f}",
        "Peak memory, with /metrics read (target: 512 MiB)": f"{peak_mib(operator)} MiB",
        "Scrapes of a pod in a window (target: 1)": f"{served['operator_pages'] / timed / MEASURED_WINDOWS:.2f}",
        "Pulls of an agent in a window (target: 1)": f"{served['reports'] / population.nodes / MEASURED_WINDOWS:.2f}",
        "Windows missed while measured (target: 0)": f"{missed:g}",
        **losses(operator),
        "Findings": f"{page.total('nodecpu_monitor_findings'):,.0f}",
        **population.flags_against_truth(),
        "Cores of the API server, of the simulator": f"{expense.cores(api_server):.2f}, {expense.cores(simulator):.2f}",
    }
    if commands:
        announce("\n".join([*(f"  {row}: {figure}" for row, figure in figures.items()), "Timing the plugin"]))
        cluster.api.kubectl("create", "deployment", "app-0", "-n", "team-0", "--image=none", f"--replicas={REPLICAS}")
        figures |= plugin.time_commands(cluster.api, operator, COMMANDS)
        figures["Peak memory after those commands"] = f"{peak_mib(operator)} MiB"
    return figures


def main(sizes: Sequence[int] = SIZES, window: int | None = None, young: bool = False, commands: bool = True) -> None:
    columns = {}
    for nodes in sizes:
        with fresh_cluster(AgedInstallation, audit=False) as cluster:
            columns[f"{nodes:,} nodes"] = measure(cluster, nodes, window or window_seconds(nodes), young, commands)
    print_columns("The largest cluster", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES, help="numbers of nodes, with 30 pods each")
    parser.add_argument("--window", type=int, help="in seconds; by default 60 for 5,000 nodes, and less for fewer")
    parser.add_argument("--young", action="store_true", help="do not fill the histories")
    parser.add_argument("--no-commands", dest="commands", action="store_false", help="do not time the plugin")
    main(**vars(parser.parse_args()))
