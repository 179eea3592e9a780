"""HTTP requests to servers that cannot be trusted: no redirects, and limits on time and size."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import Any

import aiohttp
from yarl import URL

from nodecpu_operator.runtime import metrics
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.variance.share import Share

MAX_BYTES = 32 * 2**20
MAX_SECONDS = 10
_SMALL_BYTES = 2**20
# What a request and each byte of its reply cost the operator, apart from `feed`.
_REQUEST_CPU_SECONDS = 0.0005
_BYTE_CPU_SECONDS = 2e-9


class StatusError(SourceError):
    def __init__(self, status: int, body: bytes) -> None:
        kind = "a redirect, which is not followed" if 300 <= status < 400 else "an error"
        super().__init__("BadStatus", f"answered with {kind} (HTTP {status})")
        self.body = body


class Fetcher:
    def __init__(self) -> None:
        # Idle connections to 10,000 pods would cost more than opening each once a window does.
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        headers = {"User-Agent": "nodecpu-operator", "Accept-Encoding": "gzip"}
        self._session = aiohttp.ClientSession(connector=connector, headers=headers, cookie_jar=aiohttp.DummyCookieJar())

    async def aclose(self) -> None:
        await self._session.close()

    async def fetch(
        self, target: str, url: URL, share: Share, seconds: float, feed: Callable[[bytes], object], **request: Any
    ) -> float:
        """Pass the decompressed reply to `feed`, and return when it began, on the monotonic clock."""
        result = "error"
        try:
            async with share.scrapes:
                share.charge(_REQUEST_CPU_SECONDS)
                await share.pace()
                answered_at = await self._read(url, share, seconds, feed, request)
            result = "ok"
        except TimeoutError as error:
            raise SourceError("Timeout", f"did not answer on port {url.port} within {seconds:.2g} s") from error
        except aiohttp.ClientSSLError as error:
            raise SourceError("Unreachable", f"failed the TLS handshake: {error.os_error}") from error
        except aiohttp.ClientOSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise SourceError("Unreachable", f"cannot be reached on port {url.port}: {cause}") from error
        except aiohttp.ClientError as error:
            raise SourceError("Malformed", f"gave no complete HTTP reply on port {url.port}") from error
        finally:
            metrics.SCRAPES.labels(target, result).inc()
        return answered_at

    async def _read(
        self, url: URL, share: Share, seconds: float, feed: Callable[[bytes], object], request: dict[str, Any]
    ) -> float:
        method = "POST" if "data" in request else "GET"
        timeout = aiohttp.ClientTimeout(total=seconds)
        async with self._session.request(method, url, allow_redirects=False, timeout=timeout, **request) as response:
            answered_at = time.monotonic()
            if response.status != 200:
                raise StatusError(response.status, await response.content.read(4096))
            size = 0
            async for chunk in response.content.iter_chunked(2**17):
                size += len(chunk)
                if size > MAX_BYTES:
                    raise SourceError("TooLarge", f"serves over {MAX_BYTES >> 20} MiB")
                started = time.thread_time()
                feed(chunk)
                share.charge(time.thread_time() - started + len(chunk) * _BYTE_CPU_SECONDS)
                # A small reply is paid for by the namespace's next request, so that waiting never times it out.
                await (share.pace() if size > _SMALL_BYTES else asyncio.sleep(0))
        return answered_at
