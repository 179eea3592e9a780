"""Calls to the API server, each with a time limit. The full client's libraries would cost memory on every node."""

import contextlib
import json
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlencode, urlsplit

from nodecpu_agent import files
from nodecpu_agent.writer.connection import connect
from nodecpu_core.access.api_access import AccessError
from nodecpu_core.access.daemon_access import DaemonAccess

Json = dict[str, Any]

CALL_SECONDS = 15
SILENCE_SECONDS = 80  # a sound watch gets a bookmark about once a minute
_MAX_RETRY_AFTER_SECONDS = 300
_MAX_REFUSAL_BYTES = 65_536


class CallError(Exception):
    """A call failed. `status` is 0 if there was no answer."""

    def __init__(self, message: str, status: int = 0, retry_after_seconds: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after_seconds = retry_after_seconds


def _refusal(response: HTTPResponse) -> CallError:
    try:
        message = json.loads(response.read(_MAX_REFUSAL_BYTES))["message"]
    except (ValueError, KeyError, TypeError):
        message = response.reason
    retry_after = min(files.number(response.headers.get("Retry-After")) or 0, _MAX_RETRY_AFTER_SECONDS)
    return CallError(f"{response.status}: {message}", response.status, retry_after)


class LightClient:
    """Calls are minutes apart, so each has a connection of its own, and threads share nothing."""

    def __init__(self, access: DaemonAccess) -> None:
        self._access = access

    @contextlib.contextmanager
    def _send(self, method: str, path: str, query: Json, body: object, read_seconds: float) -> Iterator[HTTPResponse]:
        access = self._access.current
        try:
            server = urlsplit(access.server)
            headers = access.login_headers() | {
                "Host": server.netloc,
                "User-Agent": "nodecpu-agent",
                "Accept": "application/json",
                "Content-Type": "application/json-patch+json" if method == "PATCH" else "application/json",
            }
            content = None if body is None else json.dumps(body).encode()
            with contextlib.closing(connect(access, CALL_SECONDS)) as connection:
                connection.sock.settimeout(read_seconds)
                connection.request(method, f"{server.path}{path}?{urlencode(query)}", content, headers)
                with connection.getresponse() as response:
                    if response.status == 401:
                        self._access.reload()
                    if response.status >= 300:
                        raise _refusal(response)
                    yield response
        except (AccessError, HTTPException, OSError, ValueError) as error:
            raise CallError(f"no answer from {access.server}: {' '.join(str(error).split())}") from error

    def call(self, method: str, path: str, query: Json, body: object = None) -> Json:
        with self._send(method, path, query, body, CALL_SECONDS) as response:
            answer: Json = json.load(response)
            return answer

    def events(self, path: str, query: Json) -> Iterator[Json]:
        """A watch's events, until the server ends it or falls silent."""
        watch = self._send("GET", path, query | {"watch": "true"}, None, SILENCE_SECONDS)
        with watch as response, contextlib.suppress(TimeoutError):
            yield from map(json.loads, response)
