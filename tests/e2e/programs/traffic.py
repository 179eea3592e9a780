"""The programs' work: requests for the services, and a fed queue for the worker."""

import itertools
import random
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from http.client import IncompleteRead
from pathlib import Path
from typing import Self
from urllib.error import HTTPError

from tests.e2e.programs.installation import APPS, Installed
from tools.cluster.local import HUB_ADDRESS
from tools.harness.processes import Process, run
from tools.harness.waiting import eventually

MESSAGES_PER_POD_SECOND = 2.5
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextmanager
def fed_queue(installed: Installed, workers: int, logs: Path) -> Iterator[None]:
    """Redis and a producer, both outside the nodes so that neither node carries them."""
    server = [installed.redis, "--bind", HUB_ADDRESS, "--protected-mode", "no", "--save", ""]
    producer = [sys.executable, APPS / "tasks.py", MESSAGES_PER_POD_SECOND * workers]
    settings = {"PYTHONPATH": installed.environment["PYTHONPATH"], "REDIS_HOST": HUB_ADDRESS}
    with Process(server, logs / "redis.log"):
        eventually(lambda: run(installed.redis.with_name("redis-cli"), "-h", HUB_ADDRESS, "ping"), what="Redis")
        with Process(producer, logs / "producer.log", settings):
            yield


class Requests:
    """Asks each pod in turn. A node has one CPU, so pods that were asked at once would be each other's neighbours."""

    def __init__(self) -> None:
        self._urls_by_node: list[list[str]] = []
        self._latest: dict[str, Future[None]] = {}
        self._stopped = threading.Event()
        self._threads = ThreadPoolExecutor(32)
        self._rounds = self._threads.submit(self._ask_in_rounds)

    def aim_at(self, urls_by_node: list[list[str]]) -> None:
        if self._rounds.done():
            self._rounds.result()
        self._urls_by_node = urls_by_node

    def _ask_in_rounds(self) -> None:
        while not self._stopped.is_set():
            shuffled = [random.sample(urls, len(urls)) for urls in self._urls_by_node]
            turns = list(itertools.zip_longest(*shuffled)) or [()]
            for turn in turns:
                for url in filter(None, turn):
                    self._ask_if_free(url)
                time.sleep(1 / MESSAGES_PER_POD_SECOND / len(turns))

    def _ask_if_free(self, url: str) -> None:
        if latest := self._latest.get(url):
            if not latest.done():
                return
            latest.result()  # a program that answers with errors is not doing its work
        self._latest[url] = self._threads.submit(self._ask, url.format(size=random.randint(70, 130)))

    @staticmethod
    def _ask(url: str) -> None:
        try:
            with _DIRECT.open(url, timeout=5) as reply:
                reply.read()
        except HTTPError:
            raise
        except (OSError, IncompleteRead):
            pass  # pods come and go

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._rounds.exception()
        self._threads.shutdown()
