"""Small inputs for the operator's pure parts, and a collector whose pods and agents a test plays."""

from datetime import UTC, datetime
from types import SimpleNamespace

import msgspec

from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.profile_facts import ProfileFacts
from nodecpu_core.report import PodReport, Report
from nodecpu_operator.runtime.node_facts import NodeFacts
from nodecpu_operator.runtime.pods.cache import PodCache
from nodecpu_operator.sampling.collector import Collector, Sources
from nodecpu_operator.sampling.lanes import Lane, LaneCapacity
from nodecpu_operator.sampling.memory import SamplingMemory
from nodecpu_operator.sampling.rounds import NodeVisit
from nodecpu_operator.sampling.sources.agents import NodeSample

CREATED = datetime(2027, 1, 1, tzinfo=UTC)


def pod_body(*, ip="127.0.0.1", containers=({"name": "main"},), metadata=None, spec=None, status=None, statuses=None):
    """`statuses` replaces keys of a container's status, by its name."""

    def running(containers):
        usual = {"ready": True, "state": {"running": {}}}
        names = [each["name"] for each in containers]
        return [{"name": n, "containerID": f"containerd://id-{n}"} | usual | (statuses or {}).get(n, {}) for n in names]

    meta = {"name": "p", "namespace": "default", "uid": "u", "resourceVersion": "1"}
    meta["creationTimestamp"] = CREATED.isoformat()
    states = {
        "containerStatuses": running(containers),
        "initContainerStatuses": running((spec or {}).get("initContainers", [])),
    }
    body = {
        "metadata": meta | (metadata or {}),
        "spec": {"containers": list(containers), "nodeName": "n"} | (spec or {}),
        "status": {"phase": "Running", "podIP": ip} | states | (status or {}),
    }
    return msgspec.Raw(msgspec.json.encode(body))


def pod(**options):
    """As the cache keeps it."""
    cache = PodCache("nodecpu")
    cache.take("ADDED", pod_body(**options))
    (cached,) = cache.namespace("default").by_name.values()
    return cached


def node_sample(at, report):
    """As the operator reads the agent's own JSON."""
    sample = msgspec.json.decode(report.model_dump_json(exclude_none=True), type=NodeSample)
    sample.at = at
    return sample


def replicas(count=2, **options):
    return [pod(ip=f"127.0.0.{n + 1}", metadata={"name": f"p{n}", "uid": f"u{n}"}, **options) for n in range(count)]


class Collection:
    """A real collector. Each `step` is a minute later, and the first is an hour after the pods were made."""

    def __init__(self, metric=None, kind_bytes=None, **spec):
        self.spec = MonitorSpec(selector={}, metric={"name": "job_seconds", "port": 80} | (metric or {}), **spec)
        identity = {"key": "n", "uid": "n", "version": 1}
        nodes = SimpleNamespace(items={"n": NodeFacts(**identity)})
        profiles = SimpleNamespace(items={"n": ProfileFacts(**identity, logical_cpus=8)})
        sources, lane = Sources(self, self, None, self, nodes, profiles), Lane("default", LaneCapacity())
        self._collector = Collector(sources, lane, kind_bytes or SamplingMemory().kind_bytes, "default/m", self.spec)
        self.now = CREATED.timestamp() + 3540

    async def step(self, pages, counters=None, pods=None, gone=()):
        """`pages` and `counters` are one for all pods, or a list with one for each."""
        pods = pods or replicas()
        counters = counters or {"cpu_seconds": 0, "pressure_seconds": 0}

        def for_each(value):
            return zip(pods, value if isinstance(value, list) else [value] * len(pods), strict=True)

        self._pages = {pod.state().ip: page for pod, page in for_each(pages)}
        self._report = Report(
            node="n", pods={pod.state().cgroup_id: PodReport(**each) for pod, each in for_each(counters)}
        )
        self.cached = {pod.name: pod for pod in pods if pod.name not in gone}
        self.now += 60
        await self._collector.gather(0, pods, self.now)
        return self._collector.finish()

    def namespace(self, name):
        return SimpleNamespace(by_name=self.cached)

    def join(self, tick, reader, pods):
        visit = NodeVisit("n", self, 60)
        for each in pods:
            reader.lane.submit(lambda each=each: reader.read(each, visit))

    async def fetch(self, kind, host, port, path, cpu, seconds, feed):
        page = self._pages[host]
        feed(page if isinstance(page, bytes) else page.encode())
        return self.now

    async def sample(self, node, cgroup_ids, seconds):
        return node_sample(self.now, self._report)


def totals(count, total, name="job_seconds", labels=""):
    return f"{name}_count{{{labels}}} {count}\n{name}_sum{{{labels}}} {total}\n"
