"""The operator's CPU time to scrape and judge a page, against vmagent's only to scrape it, in the same run."""

import argparse
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import yaml
from aiohttp import web

from tools.benchmarks.meter import MetricsPage, expense_over, losses
from tools.benchmarks.population import Population
from tools.benchmarks.scale import fresh_cluster, peak_mib, print_columns
from tools.benchmarks.simulator import OTHER_METRICS
from tools.harness.background_server import BackgroundServer
from tools.harness.installation import Daemon, Installation
from tools.harness.processes import announce, free_port
from tools.harness.simulated_fleet import METRIC

SIZES = (500, 5000)
VMAGENT = Path("/usr/bin/vmagent")
WINDOW_SECONDS = 15
# The detector judges in every fourth window, once it has a dozen.
ROUND_WINDOWS = 4
LEAST_SETTLING_WINDOWS, MOST_SETTLING_WINDOWS = 12, 24


class RemoteWriteSink(BackgroundServer):
    received_bytes = 0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        async for chunk in request.content.iter_any():
            self.received_bytes += len(chunk)
        return web.Response(status=204)


def start_vmagent(cluster: Installation, population: Population, sink: RemoteWriteSink, window_seconds: int) -> Daemon:
    """It is given the addresses, so it pays nothing to discover them."""
    folder, port = cluster.plane.folder, free_port()
    job = {
        "job_name": "pods",
        "scrape_interval": f"{window_seconds}s",
        "static_configs": [{"targets": [f"{pod.ip}:{population.port}" for pod in population.timed]}],
        "metric_relabel_configs": [{"action": "keep", "source_labels": ["__name__"], "regex": f"{METRIC}_.*"}],
    }
    (folder / "vmagent.yaml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    command = [
        VMAGENT,
        f"-promscrape.config={folder}/vmagent.yaml",
        f"-remoteWrite.url=http://127.0.0.1:{sink.port}/api/v1/write",
        f"-remoteWrite.tmpDataPath={folder}/vmagent",
        f"-httpListenAddr=127.0.0.1:{port}",
    ]
    cluster.processes.append(vmagent := Daemon(command, folder / "vmagent.log", {}, port))
    return vmagent


def wait_until_judging(operator: Daemon, population: Population, window_seconds: int) -> int:
    """Returns after how many windows the slow pods had their findings."""
    time.sleep(LEAST_SETTLING_WINDOWS * window_seconds)
    for windows in range(LEAST_SETTLING_WINDOWS, MOST_SETTLING_WINDOWS):
        findings = MetricsPage(operator).total("nodecpu_monitor_findings")
        announce(f"  {findings:g} of {len(population.slow)} after {windows} windows")
        if findings >= len(population.slow):
            return windows
        time.sleep(window_seconds)
    announce("Some slow pods still have no finding. Measuring anyway")
    return MOST_SETTLING_WINDOWS


def measure(cluster: Installation, size: int, window_seconds: int, rounds: int, gzip: bool) -> dict[str, str]:
    population, windows = Population(cluster, size), rounds * ROUND_WINDOWS
    population.make_nodes()
    population.make_pods(gzip=gzip)
    population.make_monitors(window_seconds)
    with RemoteWriteSink() as sink:
        operator, vmagent = cluster.start_operator(), start_vmagent(cluster, population, sink, window_seconds)
        announce(f"Waiting for findings, at least {LEAST_SETTLING_WINDOWS * window_seconds} s")
        settled = wait_until_judging(operator, population, window_seconds)
        announce(f"Measuring for {windows * window_seconds} s")
        expense = expense_over(windows * window_seconds, population, operator, vmagent, population.simulator)
        memory, their_memory = peak_mib(operator), peak_mib(vmagent)
        their_failures = MetricsPage(vmagent).total("vm_promscrape_scrapes_failed_total")
    pages, their_pages = expense.served["operator_pages"], expense.served["vmagent_pages"]
    ours, theirs = expense.cpu_seconds[operator] / pages, expense.cpu_seconds[vmagent] / their_pages
    due = len(population.timed) * windows
    return {
        "Page, without the histogram": f"{len(OTHER_METRICS) / 1000:.0f} kB{', gzip' if gzip else ''}",
        "Windows measured": f"{settled + 1} to {settled + windows}, of {window_seconds} s",
        "The operator's CPU for a page": f"{ours * 1e6:.0f} µs",
        "vmagent's CPU for a page": f"{theirs * 1e6:.0f} µs",
        "... the ratio (target at 5,000: 0.5x)": f"{ours / theirs:.2f}x",
        "The operator's peak memory (target: vmagent's)": f"{memory} MiB",
        "vmagent's peak memory": f"{their_memory} MiB",
        "Scrapes of a pod in a window: the operator, vmagent": f"{pages / due:.2f}, {their_pages / due:.2f}",
        "Pulls of an agent in a window": f"{expense.served['reports'] / population.nodes / windows:.2f}",
        **losses(operator),
        "vmagent's scrapes failed, and what it wrote": f"{their_failures:g}, {sink.received_bytes / 1e6:.1f} MB",
        **population.flags_against_truth(),
        "The simulator's cores": f"{expense.cores(population.simulator):.3f}",
    }


def main(sizes: Sequence[int] = SIZES, window: int = WINDOW_SECONDS, rounds: int = 1, gzip: bool = False) -> None:
    if not VMAGENT.exists():
        sys.exit(f"error: {VMAGENT} is missing, and scraping is measured against it: install Debian's victoria-metrics")
    columns = {}
    for size in sizes:
        with fresh_cluster(audit=False) as cluster:
            columns[f"{size:,} pods"] = measure(cluster, size, window, rounds, gzip)
    print_columns("Scraping", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", default=SIZES, help="numbers of pods")
    parser.add_argument("--window", type=int, default=WINDOW_SECONDS, help="in seconds, for both")
    parser.add_argument("--rounds", type=int, default=1, help=f"how many times {ROUND_WINDOWS} windows to measure")
    parser.add_argument("--gzip", action="store_true", help="compress the pages, as Go's client does")
    main(**vars(parser.parse_args()))
