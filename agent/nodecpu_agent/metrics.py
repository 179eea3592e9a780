"""The agent's Prometheus metrics, read at the moment of each scrape."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from nodecpu_agent.agent import Agent

_POD_COUNTERS = {
    "cpu_seconds": "CPU time that the pod has used.",
    "throttled_seconds": "Time in which its own CPU limit held the pod back, summed over CPUs.",
    "stalled_seconds": "Time in which its limit or other work kept the pod from a CPU, summed over CPUs.",
    "pressure_seconds": "Time in which a task of the pod wanted a CPU and had none, averaged over CPUs.",
}


class AgentCollector(Collector):
    def __init__(self, agent: Agent) -> None:
        self._agent = agent

    def collect(self) -> Iterator[Metric]:
        meter, writer = self._agent.meter, self._agent.writer
        yield CounterMetricFamily("nodecpu_agent_profile_writes", "Writes of the profile.", writer.writes)
        failures = sum(loop.retry.total_failures for loop in (writer, writer.node, writer.profile))
        yield CounterMetricFamily("nodecpu_agent_api_failures", "Failed calls to the API server.", failures)
        yield CounterMetricFamily("nodecpu_agent_probe_rounds", "Rounds of the probes.", self._agent.rounds)
        if meter and (speed := meter.speed):
            scores = GaugeMetricFamily(
                "nodecpu_agent_speed_score", "The speed probe's current score.", labels=["statistic", "benchmark"]
            )
            scores.add_metric(["typical", speed.benchmark], speed.typical)
            scores.add_metric(["peak", speed.benchmark], speed.peak)
            yield scores
        totals = self._agent.ledger.totals()
        for name, description in _POD_COUNTERS.items():
            family = CounterMetricFamily(f"nodecpu_agent_pod_{name}", description, labels=["uid"])
            for uid, counters in totals.items():
                if (seconds := getattr(counters, name)) is not None:
                    family.add_metric([uid], seconds)
            yield family
