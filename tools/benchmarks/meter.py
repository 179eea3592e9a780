"""What the operator and the processes beside it cost over a stretch of time, and what its metrics say."""

import time
from collections import Counter
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from tools.benchmarks.population import Population
from tools.benchmarks.scale import cpu_seconds
from tools.harness.installation import Daemon
from tools.harness.processes import Process


class Expense(NamedTuple):
    seconds: float
    cpu_seconds: dict[Process, float]
    served: Counter[str]

    def cores(self, process: Process) -> float:
        return self.cpu_seconds[process] / self.seconds


def expense_over(seconds: float, population: Population, *processes: Process) -> Expense:
    """Asks the processes nothing meanwhile, since serving their own metrics costs them CPU."""
    started, served, before = time.monotonic(), population.served(), {each: cpu_seconds(each) for each in processes}
    time.sleep(seconds)
    for each in processes:
        each.require_running()
    spent = {each: cpu_seconds(each) - before[each] for each in processes}
    return Expense(time.monotonic() - started, spent, population.served() - served)


class MetricsPage:
    def __init__(self, daemon: Daemon) -> None:
        daemon.require_running()
        self._lines = daemon.get("/metrics").text.splitlines()

    def total(self, name: str, **labels: str) -> float:
        """Summed over the series with these labels. A metric that is not served is an error, not a zero."""
        lines = [line for line in self._lines if line.startswith(name)]
        if not lines:
            raise LookupError(f"/metrics has no {name}")
        samples = (sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def losses(operator: Daemon) -> dict[str, str]:
    page = MetricsPage(operator)
    return {
        "Windows missed since the start (target: 0)": f"{page.total('nodecpu_operator_missed_windows_total'):g}",
        "Scrapes failed since the start": f"{page.total('nodecpu_operator_scrapes_total', result='error'):g}",
    }
