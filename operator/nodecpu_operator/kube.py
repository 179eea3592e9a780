"""Requests to the API server: bounded in number and time, and polite about 429."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, TypeVar

import aiohttp
import msgspec

from nodecpu_operator import metrics
from nodecpu_operator.credentials import Credentials
from nodecpu_operator.objects import METADATA, METADATA_LIST, Meta, Page, Stub, failure_message

T = TypeVar("T")

MAX_IN_FLIGHT = 16
PAGE_SIZE = 250
# A list from the API server's cache comes whole, and tenants decide how many pods it has.
MAX_REPLY_BYTES = 96 * 2**20
WRITE_TIMEOUT_SECONDS = 7
_READ_TIMEOUT_SECONDS = 20
_TRIES_WHEN_THROTTLED = 3


class ApiError(Exception):
    """A request failed. `status` is 0 where the API server gave no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def outdated(self) -> bool:
        """Whether the object has changed or gone since it was read."""
        return self.status in (404, 409)


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.75, 1.25)


class Kube:
    """`may_write` is asked just before each write is sent."""

    def __init__(self, credentials: Credentials, may_write: Callable[[], bool] = lambda: True) -> None:
        self._credentials = credentials
        self._may_write = may_write
        self._session = credentials.session()
        self._slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        self._quiet_until = 0.0

    async def aclose(self) -> None:
        await self._session.close()

    async def get(self, path: str, kind: type[T]) -> T:
        return msgspec.json.decode(await self._request("GET", path), type=kind)

    async def pages(self, path: str, kind: type[T], params: Mapping[str, str] | None = None) -> AsyncIterator[Page[T]]:
        """List a collection. With `kind=Stub`, the API server sends only metadata."""
        query = {"limit": str(PAGE_SIZE), **(params or {})}
        headers = {"Accept": METADATA_LIST} if kind is Stub else {}
        while True:
            reply = await self._request("GET", path, params=query, headers=headers)
            page: Page[T] = msgspec.json.decode(reply, type=Page[kind])  # type: ignore[valid-type]
            yield page
            if not page.metadata.continue_token:
                return
            query["continue"] = page.metadata.continue_token
            query.pop("resourceVersion", None)

    async def cached(self, path: str, kind: type[T], **selectors: str) -> list[T]:
        """List from the API server's cache, which costs etcd nothing and may be a moment old."""
        params = {"resourceVersion": "0", **selectors}
        return [item async for page in self.pages(path, kind, params) for item in page.items or []]

    async def count(self, path: str) -> int:
        reply = await self._request("GET", path, params={"limit": "1"}, headers={"Accept": METADATA_LIST})
        page = msgspec.json.decode(reply, type=Page[Stub])
        return len(page.items or []) + page.metadata.remaining_item_count

    async def send(self, method: str, path: str, body: Mapping[str, Any], kind: type[T]) -> T:
        """Create or replace an object."""
        reply = await self._request(method, path, body=body, headers={"Content-Type": "application/json"})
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
        return msgspec.json.decode(await self._request("PATCH", path, body=body, headers=headers), type=Stub).metadata

    async def _request(self, method: str, path: str, **request: Any) -> bytearray:
        for _ in range(_TRIES_WHEN_THROTTLED):
            async with self._slots:
                while (pause := self._quiet_until - time.monotonic()) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(pause)
                status, reply = await self._exchange(method, path, **request)
            if status < 300:
                return reply
            if status != 429:
                break
        raise ApiError(status, f"the API server answered {status}: {failure_message(reply)}")

    async def _exchange(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: object = None,
    ) -> tuple[int, bytearray]:
        writing = method != "GET"
        if writing and not self._may_write():
            raise ApiError(0, "the Lease could not be renewed, so writes are on hold")
        seconds = WRITE_TIMEOUT_SECONDS if writing else _READ_TIMEOUT_SECONDS
        try:
            async with self._session.request(
                method,
                self._credentials.server + path,
                params={"timeout": f"{seconds}s", **(params or {})},
                headers=headers,
                data=msgspec.json.encode(body) if writing else None,
                timeout=aiohttp.ClientTimeout(total=seconds),
            ) as response:
                reply = bytearray()
                async for chunk in response.content.iter_any():
                    reply += chunk
                    if len(reply) > MAX_REPLY_BYTES:
                        raise ApiError(413, f"the API server's reply is over {MAX_REPLY_BYTES >> 20} MiB")
        except (aiohttp.ClientError, TimeoutError) as error:
            metrics.API_REQUESTS.labels(method, "none").inc()
            raise ApiError(0, f"no answer from the API server: {str(error) or f'waited {seconds} s'}") from error
        metrics.API_REQUESTS.labels(method, str(response.status)).inc()
        if response.status == 429:
            asked = response.headers.get("Retry-After", "")
            self._quiet_until = time.monotonic() + (int(asked) if asked.isdecimal() else 1) * random.uniform(1, 1.25)
        return response.status, reply
