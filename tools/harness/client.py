"""Ways to talk to one cluster as one user: plain dicts over HTTP, kubectl and Helm."""

import os
import subprocess
from pathlib import Path
from typing import Any

import requests
from kubernetes import config
from kubernetes.client.configuration import Configuration

from nodecpu_core import names
from tools.harness.processes import run
from tools.harness.tools import tool

Object = dict[str, Any]

NODES = "/api/v1/nodes"
PROFILES = f"/apis/{names.API_VERSION}/{names.PROFILES}"


def pods(namespace: str = "default") -> str:
    return f"/api/v1/namespaces/{namespace}/pods"


def events(namespace: str = "default") -> str:
    return f"/api/v1/namespaces/{namespace}/events"


def monitors(namespace: str = "default") -> str:
    return f"/apis/{names.API_VERSION}/namespaces/{namespace}/{names.MONITORS}"


class ApiError(OSError):
    def __init__(self, response: requests.Response) -> None:
        self.code = response.status_code
        super().__init__(f"{response.request.method} {response.request.path_url}: {self.code} {response.text}")


class Client:
    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        settings = Configuration()
        config.load_kube_config(str(kubeconfig), client_configuration=settings, persist_config=False)
        self.url = settings.host
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = settings.ssl_ca_cert
        self.session.cert = settings.cert_file and (settings.cert_file, settings.key_file)
        self.session.headers.update({auth["key"]: auth["value"] for auth in settings.auth_settings().values()})

    def request(self, method: str, path: str, body: object = None, **options: Any) -> requests.Response:
        response = self.session.request(method, self.url + path, json=body, timeout=90, **options)
        if not response.ok:
            raise ApiError(response)
        return response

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
