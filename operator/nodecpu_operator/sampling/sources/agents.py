"""Asks a node's agent for its speed and its pods' counters."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlencode

import msgspec
from pydantic import ValidationError

from nodecpu_core import names
from nodecpu_core.report import REPORT_PATH, Counters, NodeSpeed, Report
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.runtime.pods.cache import PodCache
from nodecpu_operator.runtime.pods.pod import CONTAINER_ID_LENGTH
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.reading import SourceError

_AGENT_LABEL_LINES = [f"\n{label}\n" for label in names.AGENT_SELECTOR.split(",")]
# An agent measures the pods that are named to it most closely. More than this would make too long a request.
_MOST_NAMED = 150
_MAX_REPORT_BYTES = 4 * 2**20


class CgroupTotals(msgspec.Struct, frozen=True, array_like=True, gc=False):
    cpu_seconds: float
    throttled_seconds: float | None
    stalled_seconds: float | None
    pressure_seconds: float | None
    count_id: str | None


class PodTotals(msgspec.Struct, frozen=True, gc=False):
    whole: CgroupTotals
    containers: dict[str, CgroupTotals]
    """By the start of each container's ID."""
    exclusive_cpus: bool


@dataclass(frozen=True, slots=True)
class NodeSample:
    at: float
    speed: NodeSpeed | None
    busy_seconds: float | None
    steal_seconds: float | None
    pods: dict[str, PodTotals]


def node_sample(at: float, report: Report) -> NodeSample:
    def totals(c: Counters) -> CgroupTotals:
        return CgroupTotals(c.cpu_seconds, c.throttled_seconds, c.stalled_seconds, c.pressure_seconds, c.count_id)

    pods = {
        cgroup_id: PodTotals(
            totals(pod),
            {key[:CONTAINER_ID_LENGTH]: totals(own) for key, own in pod.containers.items()},
            pod.exclusive_cpus,
        )
        for cgroup_id, pod in report.pods.items()
    }
    return NodeSample(at, report.speed, report.busy_seconds, report.steal_seconds, pods)


class Agents:
    def __init__(self, fetcher: Fetcher, pods: PodCache, namespace: str) -> None:
        self._fetcher = fetcher
        self._pods = pods
        self._namespace = namespace
        # A pull serves several namespaces, so it never waits for one's debt. The lane that starts it pays a flat rate.
        self._cpu = CpuAllowance(cores=1)

    async def sample(self, node: str, cgroup_ids: Collection[str], seconds: float) -> NodeSample | SourceError:
        report = await self.report(node, cgroup_ids, seconds)
        return node_sample(time.monotonic(), report) if isinstance(report, Report) else report

    async def report(
        self, node: str, cgroup_ids: Collection[str], seconds: float, *, usage: bool = False
    ) -> Report | SourceError:
        """`cgroup_ids` are of pods that the API server places on the node. What it says of any other is dropped."""
        if not (address := self._address(node)):
            return SourceError("AgentMissing", f"has no running agent pod in the namespace {self._namespace}")
        query = [("pod", each) for each in cgroup_ids] if len(cgroup_ids) <= _MOST_NAMED else []
        path, reply = f"{REPORT_PATH}?{urlencode(query + [('usage', 'true')] * usage)}".removesuffix("?"), bytearray()

        def feed(chunk: bytes) -> None:
            reply.extend(chunk)
            if len(reply) > _MAX_REPORT_BYTES:
                raise SourceError("TooLarge", f"sent over {_MAX_REPORT_BYTES >> 20} MiB")

        try:
            await self._fetcher.fetch("agent", *address, path, self._cpu, seconds, feed)
            report = Report.model_validate_json(reply)
        except (SourceError, ValidationError) as error:
            what = error if isinstance(error, SourceError) else "sent a report that this operator cannot read"
            return SourceError("AgentUnreachable", f"has an agent that {what}")
        if report.node != node:
            return SourceError("AgentUnreachable", "has an agent that reports on another node")
        return report.model_copy(update={"pods": {key: pod for key, pod in report.pods.items() if key in cgroup_ids}})

    def _address(self, node: str) -> tuple[str, int] | None:
        """That of the newest, since a rollout can have two on a node."""
        found = []
        for pod in self._pods.on_node(node, self._namespace):
            if all(line in pod.template.label_lines for line in _AGENT_LABEL_LINES):
                state, (port, _) = pod.state(), pod.template.layout.find_port(names.PORT_NAME)
                if state.ip and port:
                    found.append((state.created_at, state.ip, port))
        return max(found)[1:] if found else None
