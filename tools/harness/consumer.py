"""A queue consumer that records each message's processing time. It stands alone, so that a pod can run it."""

import argparse
import itertools
import os
import random
import signal
import sys
import time
import urllib.request
import zlib
from collections.abc import Iterator

from prometheus_client import Histogram, start_http_server


def message(kilobytes: int) -> bytes:
    chance = random.Random(1)
    words = [bytes(chance.choices(b"abcdefghij", k=chance.randint(3, 8))) for _ in range(500)]
    return b" ".join(chance.choices(words, k=kilobytes * 200))[: kilobytes * 1000]


def from_queue(url: str) -> Iterator[bytes]:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        with direct.open(url) as reply:
            body = reply.read()
        yield body


def paced(body: bytes, per_second: float) -> Iterator[bytes]:
    """The gaps vary, so that replicas on one CPU never fall into step."""
    for repeated in itertools.repeat(body):
        time.sleep(random.uniform(0.5, 1.5) / per_second)
        yield repeated


def burn(cores: float) -> None:
    """Use just that much CPU, by this process's own clock."""
    started, used = time.monotonic(), time.process_time()
    while True:
        time.sleep(0.05 * (cores < 1))
        while time.process_time() - used < cores * (time.monotonic() - started):
            pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="0.0.0.0")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--queue", help="take messages from this URL instead of making them")
    parser.add_argument("--kilobytes", type=int, default=200)
    parser.add_argument("--per-second", type=float, default=4)
    parser.add_argument("--nodes", nargs="+", help="give each of these nodes one CPU, and stay on NODE_NAME's")
    parser.add_argument("--burn", type=float, metavar="CORES", help="consume nothing, and only use CPU")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # a container's first process has no default action
    if options.nodes:  # test nodes share one machine, and load on one should spare the other
        cpus = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cpus[options.nodes.index(os.environ["NODE_NAME"]) % len(cpus)]})
    if options.burn:
        burn(options.burn)
    processing = Histogram("message_processing_seconds", "Time taken to process one message.")
    start_http_server(options.port, options.host)
    for body in from_queue(options.queue) if options.queue else paced(message(options.kilobytes), options.per_second):
        with processing.time():
            zlib.compress(body)


if __name__ == "__main__":
    main()
