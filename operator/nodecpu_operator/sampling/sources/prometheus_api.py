"""Requests to Prometheus's HTTP API, with its TLS and login. Only the operator's own flags say where it is."""

import asyncio
import ssl
import time
from collections.abc import AsyncGenerator
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from nodecpu_operator.runtime import metrics
from nodecpu_operator.sampling.sources.fetch import USER_AGENT
from nodecpu_operator.sampling.sources.http_errors import bad_status, incomplete_reply, timed_out, unreachable
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.settings import Settings

_MAX_COMPLAINT_BYTES = 4096

_PIECE_BYTES = 32 * 1024


class _QueryFailure(msgspec.Struct):
    error: str


class PrometheusApi:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._session: aiohttp.ClientSession | None = None
        if settings.prometheus_url is not None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0, force_close=True, ssl=ssl.create_default_context(cafile=settings.prometheus_ca_file)
                ),
                headers={"User-Agent": USER_AGENT, "Accept-Encoding": "gzip"},
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                read_bufsize=_PIECE_BYTES,
            )

    async def aclose(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def pieces(self, path: str, seconds: float, **request: Any) -> AsyncGenerator[bytes, None]:
        """The decompressed reply. Only the time spent waiting for Prometheus counts towards `seconds`."""
        if self._session is None:
            fix = "ask the cluster's admin to set the Helm value prometheus.url, or use source: Pods"
            raise SourceError("PrometheusNotConfigured", f"The operator knows no Prometheus; {fix}")
        url = URL(str(self._settings.prometheus_url)) / "api/v1" / path
        method, headers, result = "POST" if "data" in request else "GET", self._login(), "error"
        deadline = time.monotonic() + seconds
        try:
            async with asyncio.timeout(seconds):
                response = await self._session.request(method, url, allow_redirects=False, headers=headers, **request)
            async with response:
                while True:
                    async with asyncio.timeout(deadline - time.monotonic()):
                        piece = await response.content.read(_PIECE_BYTES)
                    if response.status != 200:
                        problem = f"Prometheus {bad_status(response.status)}"
                        raise SourceError("PrometheusError", f"{problem}: {_complaint(piece[:_MAX_COMPLAINT_BYTES])}")
                    if not piece:
                        break
                    paused_at = time.monotonic()
                    yield piece
                    deadline += time.monotonic() - paused_at
            result = "ok"
        except (OSError, aiohttp.ClientError) as error:
            cause = _cause(error, url.port, seconds)
            raise SourceError(f"Prometheus{cause.reason}", f"Prometheus {cause}; check prometheus.url") from error
        finally:
            metrics.SCRAPES.labels("prometheus", result).inc()

    def _login(self) -> dict[str, str]:
        """Read for each query, because Secrets rotate."""
        settings = self._settings
        try:
            if settings.prometheus_token_file:
                return {"Authorization": f"Bearer {settings.prometheus_token_file.read_text().strip()}"}
            if settings.prometheus_username and settings.prometheus_password_file:
                password = settings.prometheus_password_file.read_text().rstrip("\r\n")
                return {"Authorization": aiohttp.encode_basic_auth(settings.prometheus_username, password)}
        except OSError as error:
            raise SourceError("PrometheusError", f"Cannot read the credentials for Prometheus: {error}") from error
        return {}


def _cause(error: Exception, port: int | None, seconds: float) -> SourceError:
    if isinstance(error, TimeoutError):
        return timed_out(port, seconds)
    if isinstance(error, aiohttp.ClientSSLError):
        return SourceError("Unreachable", f"failed the TLS handshake: {error.os_error}")
    return unreachable(port, error) if isinstance(error, OSError) else incomplete_reply(port)


def _complaint(body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_QueryFailure).error[:300]
    except ValueError:
        return "check the address and credentials in the Helm values"
