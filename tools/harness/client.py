"""Ways to talk to one cluster as one user: plain dicts over HTTP, kubectl and Helm."""

import dataclasses
import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nodecpu_core import api_paths, names
from nodecpu_core.access.kubeconfig import KubeconfigContext
from nodecpu_core.api_paths import NODES as NODES
from nodecpu_core.api_paths import PROFILES as PROFILES
from nodecpu_core.kube import client as kube_client
from nodecpu_core.kube.blocking import BlockingClient
from nodecpu_core.kube.credentials import Credentials
from tools.harness.processes import run
from tools.harness.tools import tool

Object = dict[str, Any]

_TIMEOUTS = kube_client.RequestTimeouts(read_seconds=90, write_seconds=90)


def pods(namespace: str = "default") -> str:
    return api_paths.pods_in(namespace)


def events(namespace: str = "default") -> str:
    return api_paths.events_in(namespace)


def monitors(namespace: str = "default") -> str:
    return api_paths.monitors_in(namespace)


class ApiError(OSError):
    """The API server refused. As an OSError, it means "not yet" to `eventually`."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclasses.dataclass(frozen=True)
class Reply:
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


class Client:
    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        # The cluster is on this machine, whatever its address, so the user's proxy does not lead to it.
        access = dataclasses.replace(KubeconfigContext(str(kubeconfig)).access, proxy=None)
        self.url = access.server
        self._client = BlockingClient(Credentials(access, user_agent="nodecpu-harness"), _TIMEOUTS)

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """Raises ApiError for a refusal, and ConnectionError where there was no answer."""
        query = {name: str(value) for name, value in (params or {}).items() if value is not None}
        sent = {"Content-Type": "application/json", **(headers or {})}
        try:
            reply = self._client.call(lambda kube: kube.request(method, path, params=query, headers=sent, body=body))
        except kube_client.ApiError as error:
            if error.status == 0:
                raise ConnectionError(f"{method} {path}: {error}") from None
            refusal = error.reply.decode(errors="replace")
            raise ApiError(error.status, f"{method} {path}: {error.status} {refusal}") from None
        return Reply(reply.decode(errors="replace"))

    def get(self, path: str, **params: object) -> Object:
        return self.request("GET", path, params=params).json()

    def find(self, path: str) -> Object | None:
        """The object, or None if it does not exist."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def items(self, path: str, **params: object) -> list[Object]:
        return self.get(path, **params)["items"]

    def labels(self, path: str) -> dict[str, str]:
        """An object's labels in the nodecpu.dev/ prefix."""
        labels = self.get(path)["metadata"].get("labels", {})
        return {key: value for key, value in labels.items() if key.startswith(names.PREFIX)}

    def create(self, path: str, body: Object, **params: object) -> Object:
        return self.request("POST", path, body, params=params).json()

    def replace(self, path: str, body: Object) -> Object:
        return self.request("PUT", path, body).json()

    def patch(self, path: str, body: Object, **params: object) -> Object:
        """A JSON merge patch, in which None removes a key."""
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.request("PATCH", path, body, headers=headers, params=params).json()

    def delete(self, path: str, **params: object) -> None:
        """Delete an object or a whole collection, without waiting for a kubelet."""
        self.request("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}, params=params)

    @property
    def environment(self) -> dict[str, str]:
        """For a child process that is to use this cluster, and none of the user's own settings."""
        home = self.kubeconfig.parent
        own = {"KUBECONFIG": self.kubeconfig, "KUBECACHEDIR": home / "kube-cache", "KUBERC": "off"}
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
        return inherited | {name: str(value) for name, value in own.items()}

    def run(self, *command: object, **options: Any) -> subprocess.CompletedProcess[str]:
        return run(*command, env=self.environment, **options)

    def kubectl(self, *arguments: object, stdin: str | None = None) -> str:
        return self.run(tool("kubectl"), *arguments, stdin=stdin).stdout

    def helm(self, *arguments: object) -> str:
        return self.run(tool("helm"), *arguments).stdout
