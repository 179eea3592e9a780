"""A process that answers for every pod and agent of a large cluster, each on a loopback address of its own.

It shares the machine with what is measured, so it prepares what it can and speaks only as much HTTP as they need.
"""

import asyncio
import json
import pickle
import random
import socket
import struct
import sys
import time
import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs

import uvloop

from tools.generators.pods import PodPlan
from tools.harness.simulated_fleet import BUCKETS, METRIC, Host, Worker

_BUSY_SHARE = 0.9
_GO_CHUNK_BYTES = 2048
_PAGE_HEADERS = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
_COUNTERS = (
    b'"cpuSeconds":%.6f,"throttledSeconds":0.0,"stalledSeconds":%.6f,"pressureSeconds":%.6f,"countId":"5e1f07ac"'
)
_SANDBOX = _COUNTERS % (0.02, 0, 0)
_USAGE = b',"usage":' + Worker("", Host("", 1, ""), "").counters(usage=True).usage.model_dump_json().encode()


class Cast(NamedTuple):
    """Whom to answer for."""

    agents: list[PodPlan]
    timed: list[PodPlan]
    untimed: list[PodPlan]
    speeds: dict[str, float]
    """By node."""
    gzip: bool
    """Whether pages are compressed for a client that asks."""


def _other_metrics() -> bytes:
    noise, lines = random.Random(0), []
    for family in range(44):
        name, labels, count = f"other_{family}_seconds", 'code="200",route="/api/items"', 0
        lines += [f"# HELP {name} How long something else took.", f"# TYPE {name} histogram"]
        for bound in (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 7.5, 10, 30, "+Inf"):
            count += int(noise.expovariate(1e-4))
            lines.append(f'{name}_bucket{{{labels},le="{bound}"}} {count}')
        lines += [f"{name}_sum{{{labels}}} {count * noise.random()}", f"{name}_count{{{labels}}} {count}"]
    return "\n".join([*lines, ""]).encode()


OTHER_METRICS = _other_metrics()
_HISTOGRAM = "".join(
    [
        f"# HELP {METRIC} How long a message took.\n# TYPE {METRIC} histogram\n",
        *(f'{METRIC}_bucket{{le="{str(bound).replace("inf", "+Inf")}"}} %d\n' for bound in BUCKETS),
        f"{METRIC}_sum %.6f\n{METRIC}_count %d\n",
    ]
).encode()
_SHARES_BELOW = [1 if bound > 0.004 else 0.5 if bound == 0.004 else 0 for bound in BUCKETS]


def _chunked(data: bytes) -> bytes:
    chunks = (data[start : start + _GO_CHUNK_BYTES] for start in range(0, len(data), _GO_CHUNK_BYTES))
    return b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)


class PageWriter:
    """The histogram comes last, so that no reader can stop early."""

    def __init__(self) -> None:
        compressor = zlib.compressobj(wbits=31)
        compressed = compressor.compress(OTHER_METRICS) + compressor.flush(zlib.Z_SYNC_FLUSH)
        headers = _PAGE_HEADERS + b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
        self._gzip_start, self._checksum = headers + _chunked(compressed), zlib.crc32(OTHER_METRICS)

    def plain(self, histogram: bytes) -> bytes:
        length = len(OTHER_METRICS) + len(histogram)
        return b"%bContent-Length: %d\r\n\r\n%b%b" % (_PAGE_HEADERS, length, OTHER_METRICS, histogram)

    def gzip(self, histogram: bytes) -> bytes:
        """The part that changes is a last, uncompressed block of the same stream."""
        block = struct.pack("<BHH", 1, len(histogram), len(histogram) ^ 0xFFFF) + histogram
        trailer = struct.pack("<II", zlib.crc32(histogram, self._checksum), len(OTHER_METRICS) + len(histogram))
        return self._gzip_start + _chunked(block + trailer) + b"0\r\n\r\n"


class TimedPod:
    """Busy most of the time, with messages that take longer on a slower node."""

    def __init__(self, speed: float) -> None:
        self._message_seconds, self._messages, self._busy_seconds = 4 / speed, 0.0, 0.0

    def histogram(self, uptime_seconds: float) -> bytes:
        busy_seconds = _BUSY_SHARE * uptime_seconds
        self._messages += (busy_seconds - self._busy_seconds) / self._message_seconds * random.gauss(1, 0.01)
        self._busy_seconds = busy_seconds
        return _HISTOGRAM % (*(self._messages * share for share in _SHARES_BELOW), busy_seconds, self._messages)


class SimulatedAgent:
    def __init__(self, node: str, speed: float) -> None:
        self._node, self._speed = node.encode(), speed
        self._templates: dict[str, tuple[bytes, bool]] = {}

    def add(self, pod: PodPlan, *, busy: bool) -> None:
        main, *sidecars = (each.encode() for each in pod.container_ids)
        containers = [b'"%b":{%%(main)b}' % main, b'"%b":{%b}' % (main[::-1], _SANDBOX)]
        containers += [b'"%b":{%%(idle)b}' % sidecar for sidecar in sidecars]
        template = b'"%b":{%%(main)b,"containers":{%b},"exclusiveCPUs":false%%(usage)b}'
        self._templates[pod.uid] = template % (pod.uid.encode(), b",".join(containers)), busy

    def report(self, uptime_seconds: float, uids: list[str], usage: bool) -> bytes:
        def counters(cores: float) -> bytes:
            cpu_seconds = cores * uptime_seconds
            return _COUNTERS % (cpu_seconds, cpu_seconds / 500, cpu_seconds / 500)

        idle = {b"main": counters(0.05), b"idle": counters(0.001), b"usage": _USAGE if usage else b""}
        values = {False: idle, True: idle | {b"main": counters(_BUSY_SHARE)}}
        chosen = filter(None, map(self._templates.get, uids)) if uids else self._templates.values()
        pods = b",".join(template % values[busy] for template, busy in chosen)
        return (
            b'{"node":"%b","speed":{"typical":%.1f,"peak":%.1f,"benchmark":"v1"},'
            b'"busySeconds":%.2f,"stealSeconds":0.0,"pods":{%b}}'
        ) % (self._node, self._speed * random.gauss(1, 0.005), self._speed * 1.01, 10 * uptime_seconds, pods)


class Simulator:
    """Any other address serves the counts of `operator_pages`, `vmagent_pages` and `reports` so far, as JSON."""

    def __init__(self, cast: Cast) -> None:
        self._started, self._gzip, self._writer = time.monotonic() - 3600, cast.gzip, PageWriter()
        self._served: Counter[str] = Counter()
        by_node = {node: SimulatedAgent(node, speed) for node, speed in cast.speeds.items()}
        for pods, busy in (cast.timed, True), (cast.untimed + cast.agents, False):
            for pod in pods:
                by_node[pod.node].add(pod, busy=busy)
        self._agents = {pod.ip: by_node[pod.node] for pod in cast.agents}
        self._pods = {pod.ip: TimedPod(cast.speeds[pod.node]) for pod in cast.timed}

    def answer(self, address: str, request: bytes, transport: asyncio.Transport) -> None:
        uptime_seconds = time.monotonic() - self._started
        if pod := self._pods.get(address):
            self._served["vmagent_pages" if b"vm_promscrape" in request else "operator_pages"] += 1
            write = self._writer.gzip if self._gzip and b"gzip" in request else self._writer.plain
            transport.write(write(pod.histogram(uptime_seconds)))
            return
        if agent := self._agents.get(address):
            self._served["reports"] += 1
            query = parse_qs(request.split(b" ", 2)[1].decode().partition("?")[2])
            body = agent.report(uptime_seconds, query.get("pod", []), "usage" in query)
        else:
            body = json.dumps(self._served).encode()
        # A real agent speaks HTTP/1.0 too, so each pull costs a connection.
        headers = b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
        transport.write(headers + body)
        transport.close()


class SimulatorConnection(asyncio.Protocol):
    def __init__(self, simulator: Simulator) -> None:
        self._simulator, self._received = simulator, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport, self._address = transport, transport.get_extra_info("sockname")[0]

    def data_received(self, data: bytes) -> None:
        *requests, self._received = (self._received + data).split(b"\r\n\r\n")
        for request in requests:
            self._simulator.answer(self._address, request, self._transport)


async def _serve(simulator: Simulator, port: int) -> None:
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")  # every loopback address, and no other
    listener.bind(("", port))
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: SimulatorConnection(simulator), sock=listener, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(Simulator(pickle.loads(Path(sys.argv[1]).read_bytes())), int(sys.argv[2])))
