"""Requests to the API server: bounded in number and time, and polite about 429."""

import asyncio
import math
import os
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import aiohttp
import msgspec

from nodecpu_core.access.api_access import AccessError
from nodecpu_core.kube.credentials import Credentials
from nodecpu_core.kube.objects import METADATA, METADATA_LIST, Meta, Page, Stub, WatchEvent, failure_message

T = TypeVar("T")

MAX_IN_FLIGHT = 32
PAGE_SIZE = 250
# Tenants decide how large their objects are. The largest that etcd holds fits, however it is escaped.
_MAX_PAGE_BYTES = 12 * 2**20
WATCH_GRACE_SECONDS = 5
WRITE_TIMEOUT_SECONDS = 7
_TRIES_WHEN_THROTTLED = 3
_MAX_RETRY_AFTER_SECONDS = 60
_EVENTS = msgspec.json.Decoder(WatchEvent)


class RequestTimeouts(NamedTuple):
    read_seconds: int = 20
    write_seconds: int = WRITE_TIMEOUT_SECONDS
    connect_seconds: int | None = None


_DAEMON_TIMEOUTS = RequestTimeouts()


class ApiError(Exception):
    """A request failed. `status` is 0 where the API server gave no answer.

    `cause` is the message without its preamble, and `reply` the body of a refusal.
    """

    def __init__(self, status: int, message: str, *, cause: str = "", reply: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.cause, self.reply = status, cause or message, reply

    @property
    def outdated(self) -> bool:
        """Whether the object has changed or gone since it was read."""
        return self.status in (404, 409)


def _refusal(status: int, reply: bytes | bytearray) -> ApiError:
    cause = failure_message(reply)
    return ApiError(status, f"the API server answered {status}: {cause}", cause=cause, reply=bytes(reply))


def _why_no_answer(error: Exception) -> str:
    """Empty for a timeout."""
    if isinstance(error, aiohttp.ClientHttpProxyError):  # Its own text has the proxy's URL, with any password.
        return f"the proxy answered {error.status} {error.message}"
    if isinstance(error, aiohttp.ClientConnectorError):
        failure = error.os_error
        cause = os.strerror(failure.errno) if isinstance(failure, ConnectionError) and failure.errno else failure
        peer = "the proxy " if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
        return f"cannot connect to {peer}{error.host}:{error.port}: {cause}"
    return str(error)


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.75, 1.25)


class KubeClient:
    """`may_write` is asked just before each write is sent. `on_reply` is told each method and status code."""

    def __init__(
        self,
        credentials: Credentials,
        may_write: Callable[[], bool] = lambda: True,
        on_reply: Callable[[str, str], object] = lambda method, code: None,
        timeouts: RequestTimeouts = _DAEMON_TIMEOUTS,
    ) -> None:
        self._timeouts = timeouts
        self._on_reply = on_reply
        self._credentials = credentials
        self._may_write = may_write
        self._session = credentials.session()
        self._slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._quiet_until = 0.0

    async def aclose(self) -> None:
        await self._session.close()

    async def get(self, path: str, kind: type[T]) -> T:
        return msgspec.json.decode(await self.request("GET", path), type=kind)

    async def pages(self, path: str, kind: type[T], params: Mapping[str, str] | None = None) -> AsyncIterator[Page[T]]:
        """List a collection, with fewer objects to a page while they are large. `kind=Stub` asks only for metadata."""
        query, limit = dict(params or {}), PAGE_SIZE
        headers = {"Accept": METADATA_LIST} if kind is Stub else {}
        while True:
            try:
                reply = await self.request(
                    "GET", path, params=query | {"limit": str(limit)}, headers=headers, most_bytes=_MAX_PAGE_BYTES
                )
            except ApiError as error:
                if error.status != 413 or limit == 1:
                    raise
                limit = max(1, limit // 8)
                continue
            if len(reply) < _MAX_PAGE_BYTES / 4:
                limit = min(PAGE_SIZE, 2 * limit)
            page: Page[T] = msgspec.json.decode(reply, type=Page[kind])  # type: ignore[valid-type]
            yield page
            if not page.metadata.continue_token:
                return
            query["continue"] = page.metadata.continue_token

    async def watch(
        self, path: str, version: str, seconds: int, on_open: Callable[[], object]
    ) -> AsyncGenerator[WatchEvent]:
        """The changes after `version`, until the API server ends the watch after `seconds`."""
        query = {"watch": "1", "allowWatchBookmarks": "1", "resourceVersion": version, "timeoutSeconds": str(seconds)}
        timeout = aiohttp.ClientTimeout(total=seconds + WATCH_GRACE_SECONDS)
        try:
            async with self._session.get(self._credentials.server + path, params=query, timeout=timeout) as response:
                if not response.ok:
                    raise _refusal(response.status, await response.content.read(4096))
                on_open()
                unfinished = bytearray()
                async for chunk in response.content.iter_any():
                    whole, newline, rest = chunk.rpartition(b"\n")
                    if newline:
                        for event in _EVENTS.decode_lines(bytes(unfinished) + whole):
                            yield event
                        unfinished.clear()
                    unfinished += rest
        except (aiohttp.ClientError, TimeoutError, AccessError) as error:
            raise ApiError(
                0, f"the watch broke off: {_why_no_answer(error) or 'it did not end when it was due'}"
            ) from error

    async def cached(self, path: str, kind: type[T], **selectors: str) -> list[T]:
        """List from the API server's cache, which costs etcd nothing and may be a moment old."""
        headers = {"Accept": METADATA_LIST} if kind is Stub else {}
        reply = await self.request("GET", path, params={"resourceVersion": "0", **selectors}, headers=headers)
        page: Page[T] = msgspec.json.decode(reply, type=Page[kind])  # type: ignore[valid-type]
        return page.items or []

    async def count(self, path: str) -> int:
        reply = await self.request("GET", path, params={"limit": "1"}, headers={"Accept": METADATA_LIST})
        page = msgspec.json.decode(reply, type=Page[Stub])
        return len(page.items or []) + page.metadata.remaining_item_count

    async def send(self, method: str, path: str, body: Mapping[str, Any], kind: type[T]) -> T:
        """Create or replace an object."""
        reply = await self.request(method, path, body=body, headers={"Content-Type": "application/json"})
        return msgspec.json.decode(reply, type=kind)

    async def patch_metadata(
        self,
        path: str,
        uid: str,
        version: str,
        labels: Mapping[str, str | None],
        annotations: Mapping[str, str | None],
    ) -> Meta:
        """Set or remove labels and annotations, unless the object has changed since `version`."""
        body = {"metadata": {"uid": uid, "resourceVersion": version, "labels": labels, "annotations": annotations}}
        return await self._patch(path, "merge-patch", body)

    async def replace_status(self, path: str, uid: str, status: Mapping[str, Any]) -> Meta:
        body = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "add", "path": "/status", "value": status},
        ]
        return await self._patch(f"{path}/status", "json-patch", body)

    async def _patch(self, path: str, style: str, body: object) -> Meta:
        headers = {"Content-Type": f"application/{style}+json", "Accept": METADATA}
        return msgspec.json.decode(await self.request("PATCH", path, body=body, headers=headers), type=Stub).metadata

    async def request(self, method: str, path: str, **request: Any) -> bytearray:
        """Any request, with its reply undecoded. It takes `params`, `headers`, a `body` for JSON, and `most_bytes`."""
        for _ in range(_TRIES_WHEN_THROTTLED):
            async with self._slots:
                while (pause := self._quiet_until - time.monotonic()) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(pause)
                status, reply = await self._exchange(method, path, **request)
            if status < 300:
                return reply
            if status != 429 or self._quiet_until < time.monotonic():
                break
        raise _refusal(status, reply)

    async def _exchange(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: object = None,
        most_bytes: float = math.inf,
    ) -> tuple[int, bytearray]:
        writing = method != "GET"
        if writing and not self._may_write():
            raise ApiError(0, "the Lease could not be renewed, so writes are on hold")
        seconds = self._timeouts.write_seconds if writing else self._timeouts.read_seconds
        try:
            async with self._session.request(
                method,
                self._credentials.server + path,
                params={"timeout": f"{seconds}s", **(params or {})},
                headers=headers,
                data=None if body is None else msgspec.json.encode(body),
                timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=self._timeouts.connect_seconds),
            ) as response:
                reply = bytearray()
                async for chunk in response.content.iter_any():
                    reply += chunk
                    if len(reply) > most_bytes:
                        raise ApiError(413, f"the API server's reply is over {most_bytes / 2**20:g} MiB")
        except (aiohttp.ClientError, TimeoutError, AccessError) as error:
            self._on_reply(method, "none")
            cause = _why_no_answer(error) or f"waited {seconds} s"
            raise ApiError(0, f"no answer from the API server: {cause}", cause=cause) from error
        self._on_reply(method, str(response.status))
        # Events are rationed for each namespace, and one that has had too many must not hold up the rest.
        if response.status == 429 and not path.endswith("/events"):
            asked = response.headers.get("Retry-After", "")
            pause = min(_MAX_RETRY_AFTER_SECONDS, int(asked)) if asked.isdecimal() else 1
            self._quiet_until = time.monotonic() + pause * random.uniform(1, 1.25)
        return response.status, reply
