"""Asks a node's agent for its speed and its pods' counters."""

from collections.abc import Callable, Collection
from typing import TypeVar

import msgspec

from nodecpu_core import names
from nodecpu_core.report import REPORT_PATH, Report
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.runtime.pods.cache import PodCache
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.reading import SourceError

_AGENT_LABEL_LINES = [f"\n{label}\n" for label in names.AGENT_SELECTOR.split(",")]
# An agent measures the pods that are named to it most closely. More than this would make too long a request.
_MOST_NAMED = 150
_MAX_REPORT_BYTES = 4 * 2**20


class _ReportPart(msgspec.Struct, rename="camel", gc=False):
    """These read what a round needs of a `Report`, in a fifth of the time that its own model takes."""


class CgroupTotals(_ReportPart):
    cpu_seconds: float
    throttled_seconds: float | None = None
    stalled_seconds: float | None = None
    pressure_seconds: float | None = None
    count_id: str | None = None


class PodTotals(CgroupTotals):
    containers: dict[str, CgroupTotals] = {}
    exclusive_cpus: bool = msgspec.field(default=False, name="exclusiveCPUs")


class ProbeScores(_ReportPart):
    typical: float
    peak: float
    benchmark: str


class NodeSample(_ReportPart):
    node: str
    speed: ProbeScores | None = None
    busy_seconds: float | None = None
    steal_seconds: float | None = None
    pods: dict[str, PodTotals] = {}
    at: float = 0.0
    """When the operator got it."""


_Answer = TypeVar("_Answer", NodeSample, Report)
_decode_sample = msgspec.json.Decoder(NodeSample).decode


class Agents:
    def __init__(self, fetcher: Fetcher, pods: PodCache, namespace: str) -> None:
        self._fetcher = fetcher
        self._pods = pods
        self._namespace = namespace
        # A pull serves several namespaces, so it never waits for one's debt. The lane that starts it pays a flat rate.
        self._cpu = CpuAllowance(cores=1)

    async def sample(self, node: str, cgroup_ids: Collection[str], seconds: float) -> NodeSample | SourceError:
        """`cgroup_ids` are of pods that the API server places on the node. What it says of any other is dropped."""
        try:
            at, sample = await self._ask(node, cgroup_ids, [], seconds, _decode_sample)
        except SourceError as error:
            return SourceError(error.reason, str(error))
        sample.at, sample.pods = at, {key: pod for key, pod in sample.pods.items() if key in cgroup_ids}
        return sample

    async def usage(self, node: str, cgroup_ids: Collection[str], seconds: float) -> Report | SourceError:
        """The whole report on those pods, with their recent use."""
        try:
            _, report = await self._ask(node, cgroup_ids, ["usage=true"], seconds, Report.model_validate_json)
        except SourceError as error:
            return error
        return report.model_copy(update={"pods": {key: pod for key, pod in report.pods.items() if key in cgroup_ids}})

    async def _ask(
        self,
        node: str,
        cgroup_ids: Collection[str],
        options: list[str],
        seconds: float,
        decode: Callable[[bytearray], _Answer],
    ) -> tuple[float, _Answer]:
        if not (address := self._address(node)):
            raise SourceError("AgentMissing", f"has no running agent pod in the namespace {self._namespace}")
        query = "&".join([f"pod={each}" for each in cgroup_ids if len(cgroup_ids) <= _MOST_NAMED] + options)
        path, reply = f"{REPORT_PATH}?{query}" if query else REPORT_PATH, bytearray()

        def feed(chunk: bytes) -> None:
            reply.extend(chunk)
            if len(reply) > _MAX_REPORT_BYTES:
                raise SourceError("TooLarge", f"sent over {_MAX_REPORT_BYTES >> 20} MiB")

        try:
            at = await self._fetcher.fetch("agent", *address, path, self._cpu, seconds, feed)
            answer = decode(reply)
        except (SourceError, ValueError, msgspec.DecodeError, RecursionError) as error:
            what = error if isinstance(error, SourceError) else "sent a report that this operator cannot read"
            raise SourceError("AgentUnreachable", f"has an agent that {what}") from error
        if answer.node != node:
            raise SourceError("AgentUnreachable", "has an agent that reports on another node")
        return at, answer

    def _address(self, node: str) -> tuple[str, int] | None:
        """That of the newest, since a rollout can have two on a node."""
        found = []
        for pod in self._pods.on_node(node, self._namespace):
            if all(line in pod.template.label_lines for line in _AGENT_LABEL_LINES):
                state, (port, _) = pod.state(), pod.template.layout.find_port(names.PORT_NAME)
                if state.ip and port:
                    found.append((state.created_at, state.ip, port))
        return max(found)[1:] if found else None
