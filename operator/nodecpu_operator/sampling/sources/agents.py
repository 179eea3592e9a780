"""Asks each node's agent for its speed and its pods' counters."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from pydantic import ValidationError
from yarl import URL

from nodecpu_core import names
from nodecpu_core.kube.client import ApiError, KubeClient, jittered
from nodecpu_core.kube.objects import pods_in
from nodecpu_core.kube.pods import Pod
from nodecpu_core.report import REPORT_PATH, Report
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.variance.share import Share

_TRUST_ADDRESS_SECONDS = 1800
_MAX_RETRY_SECONDS = 300


@dataclass(frozen=True, slots=True)
class TimedReport:
    at: float
    report: Report


@dataclass(slots=True)
class _Address:
    origin: str | None = None
    found_at: float = 0.0
    look_again_at: float = 0.0
    failing_since: float | None = None


class Agents:
    """Looks an agent up when its node is first needed, and again when it stops answering."""

    def __init__(self, kube: KubeClient, fetcher: Fetcher, namespace: str) -> None:
        self._kube = kube
        self._fetcher = fetcher
        self._namespace = namespace
        self._addresses: dict[str, _Address] = {}

    def keep_only(self, nodes: Collection[str]) -> None:
        self._addresses = {node: address for node, address in self._addresses.items() if node in nodes}

    async def report(
        self, share: Share, seconds: float, node: str, pods: Collection[str], *, usage: bool = False
    ) -> TimedReport | SourceError:
        """`pods` are those that the API server places on the node. What it says of any other is dropped."""
        address = self._addresses.setdefault(node, _Address())
        try:
            if time.monotonic() >= address.look_again_at:
                await self._look_up(share, node, address)
            if address.origin is None:
                raise SourceError("AgentMissing", f"has no running agent pod in the namespace {self._namespace}")
            query = [("pod", pod) for pod in pods] + ([("usage", "true")] if usage else [])
            url, reply = URL(address.origin + REPORT_PATH).with_query(query), bytearray()
            try:
                at = await self._fetcher.fetch("agent", url, share, seconds, reply.extend)
                report = Report.model_validate_json(reply)
            except (SourceError, ValidationError) as error:
                what = error if isinstance(error, SourceError) else "sent a report that this operator cannot read"
                raise SourceError("AgentUnreachable", f"has an agent that {what}") from error
            if report.node != node:
                raise SourceError("AgentUnreachable", "has an agent that reports on another node")
        except SourceError as error:
            # The longer that it has been failing, the less often the API server is asked.
            address.failing_since = address.failing_since or time.monotonic()
            pause = min(_MAX_RETRY_SECONDS, 1 + (time.monotonic() - address.failing_since) / 4)
            address.look_again_at = address.found_at + pause
            return SourceError(error.reason, str(error))
        address.failing_since = None
        believed = {pod: report.pods[pod] for pod in pods if pod in report.pods}
        return TimedReport(at, report.model_copy(update={"pods": believed}))

    async def _look_up(self, share: Share, node: str, address: _Address) -> None:
        selectors = {"labelSelector": names.AGENT_SELECTOR, "fieldSelector": f"spec.nodeName={node}"}
        try:
            async with share.api:
                pods = await self._kube.cached(pods_in(self._namespace), Pod, **selectors)
        except ApiError as error:
            raise SourceError("AgentMissing", f"has an agent that cannot be looked up: {error}") from error
        address.origin, address.found_at = None, time.monotonic()
        address.look_again_at = address.found_at + jittered(_TRUST_ADDRESS_SECONDS)
        for pod in sorted(pods, key=lambda pod: pod.metadata.creation_timestamp):
            port, _ = pod.find_port(names.PORT_NAME)
            if pod.running and pod.status.pod_ip and port:
                address.origin = str(URL.build(scheme="http", host=pod.status.pod_ip, port=port))
