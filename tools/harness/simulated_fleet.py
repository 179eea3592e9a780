"""Stand-ins for what one machine cannot have: many nodes of different speeds, with agents and working pods.

Their Nodes, profiles and Pods are on the real API server, and they answer the operator over real HTTP.
"""

import itertools
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from ipaddress import IPv4Address

from aiohttp import web

from nodecpu_core.report import NodeSpeed, PodReport, Report, Spread, Usage
from tools.harness.background_server import BackgroundServer
from tools.harness.installation import Installation
from tools.harness.objects import make_node, make_pod, make_profile

METRIC = "message_processing_seconds"
BUCKETS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.128, 0.256, 0.512, 1.0, float("inf"))
Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

CPUS = {
    "fast": ("Intel(R) Xeon(R) Platinum 8375C CPU @ 2.90GHz", "icelake", 3500, 1400, "m6i.xlarge"),
    "slow": ("Intel(R) Xeon(R) CPU E5-2686 v4 @ 2.30GHz", "broadwell", 2700, 1000, "m4.xlarge"),
}


def spec_of(cpu: str, **changes) -> dict:
    model, microarchitecture, mhz, score, machine = CPUS[cpu]
    return {
        "machine": {"type": machine, "typeSource": "NodeLabel", "hypervisor": "kvm"},
        "cpu": {"logicalCPUs": 4, "model": model, "microarchitecture": microarchitecture},
        "frequency": {"maxMHz": mhz, "maxSource": "Measured", "measuredMHz": mhz, "baseMHz": 2300},
        "speed": {"score": score, "benchmark": "v1"},
    } | changes


@dataclass
class Host:
    name: str
    speed: float
    ip: str
    workers: dict[str, "Worker"] = field(default_factory=dict)
    handler: Handler | None = None
    pulls: int = 0

    def report(self, uids: list[str], usage: bool = False) -> Report:
        speed = NodeSpeed(typical=self.speed, peak=self.speed * 1.01, benchmark="v1")
        pods = {uid: self.workers[uid].counters(usage) for uid in uids if uid in self.workers}
        return Report(node=self.name, speed=speed, pods=pods)

    async def serve(self, request):
        self.pulls += 1
        report = self.report(request.query.getall("pod", list(self.workers)), "usage" in request.query)
        return web.Response(text=report.model_dump_json(exclude_none=True))


@dataclass
class Worker:
    """Busy 90% of the time. `waiting` and `throttled` are time lost for each second on a CPU."""

    name: str
    host: Host
    ip: str
    padding: str = ""
    waiting: float = 0.0
    throttled: float = 0.0
    handler: Handler | None = None
    scrapes: int = 0

    def __post_init__(self):
        self._random = random.Random(self.name)
        self._at = time.monotonic()
        self._count = self._sum = self._cpu = self._waited = self._held = 0.0

    def _advance(self):
        now = time.monotonic()
        busy, self._at = 0.9 * (now - self._at), now
        cpu = busy / (1 + self.waiting + self.throttled)
        self._count += cpu / (4 / self.host.speed * self._random.gauss(1, 0.01))
        self._sum += busy
        self._cpu += cpu
        self._waited += cpu * self.waiting
        self._held += cpu * self.throttled

    def counters(self, usage: bool) -> PodReport:
        self._advance()
        totals = {"throttled_seconds": self._held, "stalled_seconds": self._held + self._waited}
        return PodReport(cpu_seconds=self._cpu, count_id="simulated", usage=self._usage() if usage else None, **totals)

    def _usage(self) -> Usage:
        wanted = 1 + self.waiting + self.throttled
        per_core = {"core_percent": 100, "millicores": 1000, "node_percent": 25, "mhz": 3000, "milli_vcores": 1000}
        rates = {unit: 0.9 / wanted * scale for unit, scale in per_core.items()}
        spreads = {unit: Spread(current=r, min=r, mean=r, max=r, stddev=0) for unit, r in rates.items()}
        lost = {"throttled_percent": 100 * self.throttled / wanted, "waiting_percent": 100 * self.waiting / wanted}
        return Usage(samples=4, **spreads, **lost)

    async def serve(self, request):
        self._advance()
        self.scrapes += 1
        count = int(self._count)
        lines = [f"# TYPE {METRIC} histogram"]
        for bound in BUCKETS:
            below = count if bound > 0.004 else count // 2 if bound == 0.004 else 0
            lines.append(f'{METRIC}_bucket{{le="{str(bound).replace("inf", "+Inf")}"}} {below}')
        lines += [f"{METRIC}_count {count}", f"{METRIC}_sum {self._sum * count / (self._count or 1)}", ""]
        return web.Response(text=self.padding + "\n".join(lines))


class SimulatedFleet(BackgroundServer):
    """Set `handler` on a host or a worker to make it answer otherwise."""

    def __init__(self, cluster: Installation) -> None:
        self._cluster, self._api = cluster, cluster.api
        self._addresses = itertools.count(int(IPv4Address("127.1.0.1")))
        self._by_address: dict[str, Host | Worker] = {}
        self.hosts: dict[str, Host] = {}

    async def handle(self, request):
        target = self._by_address[request.transport.get_extra_info("sockname")[0]]
        return await (target.handler or target.serve)(request)

    def _new_address(self) -> str:
        return str(IPv4Address(next(self._addresses)))

    def simulate_host(self, name: str, cpu: str) -> Host:
        """Only the agent's side of a node. `add_node` also makes its objects."""
        self.hosts[name] = host = Host(name, CPUS[cpu][3], self._new_address())
        self._by_address[host.ip] = host
        return host

    def simulate_worker(self, name: str, host: Host, padding: str = "") -> Worker:
        worker = Worker(name, host, self._new_address(), padding)
        self._by_address[worker.ip] = worker
        return worker

    def add_node(self, name: str, cpu: str = "fast", *, agent: bool = True, **node_options) -> Host:
        make_profile(self._api, make_node(self._api, name, **node_options), **spec_of(cpu))
        host = self.simulate_host(name, cpu)
        if agent:
            self._cluster.agent_pod(name, self.port, host.ip)
        return host

    def add_pod(self, name: str, node: str, app: str = "consumer", *, padding: str = "", **options) -> Worker:
        worker = self.simulate_worker(name, self.hosts[node], padding)
        options = {"labels": {"app": app}, "ip": worker.ip, "port": self.port} | options
        worker.host.workers[make_pod(self._api, name, node, **options)["metadata"]["uid"]] = worker
        return worker

    def add_workload(self, app: str, cpus: list[str], **options) -> list[Worker]:
        """One pod, `APP-N`, on a new node for each entry of `cpus`."""
        for number, cpu in enumerate(cpus):
            self.add_node(f"{app}-node-{number}", cpu)
        return [self.add_pod(f"{app}-{number}", f"{app}-node-{number}", app, **options) for number in range(len(cpus))]
