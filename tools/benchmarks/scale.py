"""Fills a real API server with thousands of realistic objects, and reads what a process has cost."""

import asyncio
import json
import random
import re
import ssl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import aiohttp
import psutil

from tools.harness.client import NODES, PROFILES, Object
from tools.harness.control_plane import ControlPlane
from tools.harness.installation import Installation
from tools.harness.objects import profile_for
from tools.harness.processes import Process
from tools.harness.simulated_fleet import CPUS, spec_of

AT_A_TIME = 8


@contextmanager
def fresh_cluster(kind: type[Installation] = Installation, *, audit: bool = True) -> Iterator[Installation]:
    with ControlPlane(audit=audit) as plane:
        cluster = kind(plane)
        try:
            yield cluster
        finally:
            cluster.stop_processes()


def send_all(plane: ControlPlane, method: str, requests: Iterable[tuple[str, Object]], keep=lambda reply: None) -> list:
    """The admin's requests, 8 at a time over bare aiohttp. Returns `keep` of each reply's bytes, in order."""
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {plane.admin_token}", "Content-Type": kind}
    pending, kept = enumerate(requests), {}

    async def work(session):
        for number, (path, body) in pending:
            async with session.request(method, plane.url + path, data=json.dumps(body)) as response:
                reply = await response.read()
                assert response.ok, reply
                kept[number] = keep(reply)

    async def send():
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=plane.ca_file))
        async with aiohttp.ClientSession(connector=connector, headers=headers) as session:
            await asyncio.gather(*(work(session) for _ in range(AT_A_TIME)))

    asyncio.run(send())
    return [kept[number] for number in sorted(kept)]


def node_name(number: int) -> str:
    return f"node-{number:04}"


def cpu_of(number: int) -> str:
    return "slow" if number % 10 == 0 else "fast"


def _node(number: int) -> Object:
    """About 6 kB once stored, like a cloud node with a few images."""
    name, capacity = node_name(number), {"cpu": "16", "memory": "64Gi", "pods": "110", "ephemeral-storage": "100Gi"}
    labels = {f"example.com/label-{n}": f"value-{n}" for n in range(15)} | {"kubernetes.io/hostname": name}
    kinds = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}
    images = [
        {"names": [f"example.com/app-{n}@sha256:{n:064}", f"example.com/app-{n}:1"], "sizeBytes": 10**8}
        for n in range(18)
    ]
    status = {
        "capacity": capacity,
        "allocatable": capacity,
        "conditions": [{"type": kind, "status": state, "reason": f"Kubelet{kind}"} for kind, state in kinds.items()],
        "nodeInfo": {"bootID": f"{number:036}"},
        "images": images,
    }
    return {"metadata": {"name": name, "labels": labels}, "status": status}


def make_fleet(plane: ControlPlane, size: int) -> None:
    """Nodes of two classes with their profiles. Clocks scatter by half a percent, as real ones do."""
    noise = random.Random(size)

    def profile(number, node):
        mhz = round(CPUS[cpu_of(number)][2] * noise.gauss(1, 0.005))
        return profile_for(node, **spec_of(cpu_of(number), frequency={"maxMHz": mhz, "measuredMHz": mhz}))

    nodes = send_all(plane, "POST", ((NODES, _node(number)) for number in range(size)), json.loads)
    send_all(plane, "POST", ((PROFILES, profile(number, node)) for number, node in enumerate(nodes)))


def peak_mib(process: Process) -> int:
    return round(int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024)


def cpu_seconds(process: Process) -> float:
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def print_columns(title: str, columns: dict[str, dict[str, str]]) -> None:
    """One column of figures for each size."""
    print(f"\n{title:58}" + "".join(f"{heading:>22}" for heading in columns))
    for row in next(iter(columns.values())):
        print(f"  {row:56}" + "".join(f"{figures[row]:>22}" for figures in columns.values()), flush=True)
