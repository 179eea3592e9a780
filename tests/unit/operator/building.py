"""Small inputs for the operator's pure parts, and a collector whose pods and agents a test plays."""

from datetime import UTC, datetime
from types import SimpleNamespace

import msgspec

from nodecpu_core.kube.pods import Pod
from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.profile_facts import ProfileFacts
from nodecpu_core.report import PodReport, Report
from nodecpu_operator.controllers.labels.facts import NodeFacts
from nodecpu_operator.sampling.sources.agents import TimedReport
from nodecpu_operator.variance.collector import Collector, Sources
from nodecpu_operator.variance.share import Share

CREATED = datetime(2027, 1, 1, tzinfo=UTC)


def pod(*, ip="127.0.0.1", containers=({"name": "main"},), metadata=None, spec=None, status=None, statuses=None):
    """`statuses` replaces keys of a container's status, by its name."""

    def running(containers):
        usual = {"ready": True, "state": {"running": {}}}
        names = [each["name"] for each in containers]
        return [{"name": n, "containerID": f"containerd://id-{n}"} | usual | (statuses or {}).get(n, {}) for n in names]

    meta = {"name": "p", "uid": "u", "resourceVersion": "1", "creationTimestamp": CREATED.isoformat()}
    states = {
        "containerStatuses": running(containers),
        "initContainerStatuses": running((spec or {}).get("initContainers", [])),
    }
    body = {
        "metadata": meta | (metadata or {}),
        "spec": {"containers": list(containers), "nodeName": "n"} | (spec or {}),
        "status": {"phase": "Running", "podIP": ip} | states | (status or {}),
    }
    return msgspec.convert(body, Pod)


def replicas(count=2, **options):
    return [pod(ip=f"127.0.0.{n + 1}", metadata={"name": f"p{n}", "uid": f"u{n}"}, **options) for n in range(count)]


class Collection:
    """A real collector. Each `step` is a minute later, and the first is an hour after the pods were made."""

    def __init__(self, metric=None, **spec):
        self.spec = MonitorSpec(selector={}, metric={"name": "job_seconds", "port": 80} | (metric or {}), **spec)
        identity = {"key": "n", "uid": "n", "version": 1}
        nodes = SimpleNamespace(items={"n": NodeFacts(**identity)})
        profiles = SimpleNamespace(items={"n": ProfileFacts(**identity, logical_cpus=8)})
        self._collector = Collector(Sources(self, None, self, nodes, profiles), Share(), "default", "m", self.spec)
        self._steps = 0
        self.now = CREATED.timestamp() + 3540

    async def step(self, pages, counters=None, pods=None):
        """`pages` and `counters` are one for all pods, or a list with one for each."""
        pods = pods or replicas()
        counters = counters or {"cpu_seconds": 0, "pressure_seconds": 0}

        def for_each(value):
            return zip(pods, value if isinstance(value, list) else [value] * len(pods), strict=True)

        self._pages = {pod.status.pod_ip: page for pod, page in for_each(pages)}
        self._report = Report(node="n", pods={pod.cgroup_id: PodReport(**each) for pod, each in for_each(counters)})
        self.now += 60
        self._steps += 1
        return await self._collector.collect(pods, self.now, at_once=self._steps == 1)

    async def fetch(self, target, url, share, seconds, feed, **request):
        page = self._pages[url.host]
        feed(page if isinstance(page, bytes) else page.encode())
        return self.now

    async def report(self, share, seconds, node, pods):
        return TimedReport(self.now, self._report)


def totals(count, total, name="job_seconds", labels=""):
    return f"{name}_count{{{labels}}} {count}\n{name}_sum{{{labels}}} {total}\n"
