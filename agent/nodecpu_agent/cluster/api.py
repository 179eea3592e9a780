"""Calls to the API server, each with a time limit, and the pauses between failed ones.

The client's generated API classes would add 10 to 30 MiB on every node, so this uses the layer beneath them.
"""

import contextlib
import json
import logging
import random
from collections.abc import Iterator
from typing import Any

from kubernetes.client.api_client import ApiClient
from kubernetes.client.exceptions import ApiException
from kubernetes.config import ConfigException
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, ReadTimeoutError

from nodecpu_agent import files
from nodecpu_core.daemon import cluster_configuration

log = logging.getLogger(__name__)

Json = dict[str, Any]

CALL_SECONDS = 15
SILENCE_SECONDS = 80  # a sound watch gets a bookmark about once a minute
_MAX_PAUSE_SECONDS = 16
_MAX_RETRY_AFTER_SECONDS = 300


class ApiError(Exception):
    """A call failed. `status` is 0 if there was no answer."""

    def __init__(self, message: str, status: int = 0, retry_after_seconds: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after_seconds = retry_after_seconds


@contextlib.contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except (ApiException, ConfigException, HTTPError, OSError, ValueError) as error:
        raise ApiError(" ".join(str(error).split())) from error


def _refusal(response: BaseHTTPResponse) -> ApiError:
    try:
        message = response.json()["message"]
    except (ValueError, KeyError, TypeError):
        message = response.reason
    retry_after = min(files.number(response.headers.get("Retry-After")) or 0, _MAX_RETRY_AFTER_SECONDS)
    return ApiError(f"{response.status}: {message}", response.status, retry_after)


def _connect() -> ApiClient:
    configuration = cluster_configuration()
    configuration.retries = False
    client = ApiClient(configuration)
    client.user_agent = "nodecpu-agent"
    return client


class Api:
    def __init__(self) -> None:
        self._client = _connect()

    def _send(self, method: str, path: str, query: Json, body: object, read_seconds: float) -> BaseHTTPResponse:
        content_type = "application/json-patch+json" if method == "PATCH" else "application/json"
        request = self._client.param_serialize(
            method,
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", "Content-Type": content_type},
            body=body,
            auth_settings=["BearerToken"],
        )
        reply = self._client.call_api(*request, _request_timeout=(CALL_SECONDS, read_seconds))
        response: BaseHTTPResponse = reply.response
        if response.status == 401:
            # The client reads a kubeconfig's token only once. If it is being replaced just now, the next try will do.
            with contextlib.suppress(SystemExit):
                self._client = _connect()
        if response.status >= 300:
            raise _refusal(response)
        return response

    def call(self, method: str, path: str, query: Json, body: object = None) -> Json:
        with _as_api_errors():
            answer: Json = self._send(method, path, query, body, CALL_SECONDS).json()
            return answer

    def events(self, path: str, query: Json) -> Iterator[Json]:
        """A watch's events, until the server ends it or falls silent."""
        with _as_api_errors():
            response = self._send("GET", path, query | {"watch": "true"}, None, SILENCE_SECONDS)
            with contextlib.closing(response), contextlib.suppress(ReadTimeoutError):
                yield from map(json.loads, response)


class Retry:
    """Spaces out one loop's tries, and logs an outage once, when it has proved more than a blip."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._failures = 0
        self._logged_status: int | None = None
        self.total_failures = 0

    def pause_seconds(self, error: ApiError) -> float:
        self._failures += 1
        self.total_failures += 1
        if self._failures > 1 and error.status != self._logged_status:
            self._logged_status = error.status
            log.warning("cannot %s, and will keep trying: %s", self._task, error)
        # Thousands of agents see the same outage, and must not come back in step.
        longest = min(2 ** min(self._failures, 8), _MAX_PAUSE_SECONDS)
        return error.retry_after_seconds + random.uniform(longest / 4, longest)

    def succeeded(self) -> None:
        if self._logged_status is not None:
            log.info("can %s again", self._task)
        self._failures, self._logged_status = 0, None
