"""Follows one object by name."""

import random
import threading
import time
from typing import NamedTuple, NoReturn

from nodecpu_agent.progress import Progress
from nodecpu_agent.writer.light_client import CALL_SECONDS, SILENCE_SECONDS, CallError, Json, LightClient
from nodecpu_agent.writer.retry import RetryPacer
from nodecpu_core import names
from nodecpu_core.api_paths import PROFILES
from nodecpu_core.daemon import missing_crd
from nodecpu_core.fatal import give_up

_SOUND_AFTER_SECONDS = 5


class SeenObject(NamedTuple):
    """What the API server last said. Every list and event makes a new one."""

    found: Json | None


class ObjectFollower:
    def __init__(self, api: LightClient, path: str, name: str, changed: threading.Event, progress: Progress) -> None:
        self._api, self._path, self._changed, self._progress = api, path, changed, progress
        self._selector = {"fieldSelector": f"metadata.name={name}"}
        self.name = f"watch {path.rpartition('/')[2]}"
        self.retry = RetryPacer(self.name)
        self.latest: SeenObject | None = None

    def _saw(self, found: Json | None) -> None:
        self.latest = SeenObject(found)
        self._changed.set()

    def _list(self) -> str:
        self._progress.expect(self.name, 2 * CALL_SECONDS)
        listed = self._api.call("GET", self._path, self._selector)
        self._saw(next(iter(listed["items"]), None))
        return str(listed["metadata"]["resourceVersion"])

    def _follow(self, version: str) -> str:
        """Apply one watch's events, and give the version to go on from."""
        started = time.monotonic()
        query = {"resourceVersion": version, "allowWatchBookmarks": "true", "timeoutSeconds": random.randint(300, 600)}
        self._progress.expect(self.name, CALL_SECONDS + SILENCE_SECONDS)
        for event in self._api.events(self._path, self._selector | query):
            self._progress.expect(self.name, SILENCE_SECONDS)
            kind, found = event["type"], event["object"]
            if kind == "ERROR":
                raise CallError(f"{found.get('code')}: {found.get('message')}", found.get("code", 0))
            version = found["metadata"]["resourceVersion"]
            if kind != "BOOKMARK":
                self._saw(None if kind == "DELETED" else found)
            self.retry.succeeded()
        if time.monotonic() - started < _SOUND_AFTER_SECONDS:
            raise CallError("the watch ended at once")
        self.retry.succeeded()
        return version

    def run(self) -> NoReturn:
        while True:
            try:
                # Only a list shows a deletion that happened while no watch was open.
                version = self._list()
                while True:
                    version = self._follow(version)
            except CallError as error:
                if error.status == 404 and self._path == PROFILES and self.latest is None:
                    give_up(missing_crd(names.PROFILES))
                pause_seconds = self.retry.pause_seconds(error)
                self._progress.expect(self.name, pause_seconds)
                time.sleep(pause_seconds)
