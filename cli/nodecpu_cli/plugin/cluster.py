"""The user's cluster, reached with the user's own rights."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger
from yaml import YAMLError

from nodecpu_cli.errors import UserError
from nodecpu_core import names
from nodecpu_core.kube.objects import METADATA_LIST, Meta, Page, Stub, failure_message

T = TypeVar("T")

NOT_INSTALLED = "nodecpu is not installed in this cluster: install its Helm chart first"
PARALLEL_REQUESTS = 8
_TIMEOUT = urllib3.Timeout(connect=5, read=60)
_RETRIES = urllib3.Retry(3, connect=0, read=0, status_forcelist=[429], raise_on_status=False)


class ForbiddenError(UserError):
    pass


class NotFoundError(UserError):
    pass


class Cluster:
    def __init__(self, kubeconfig: Path | None, context: str | None, namespace: str | None) -> None:
        files = str(Path(kubeconfig).expanduser()) if kubeconfig else os.environ.get("KUBECONFIG") or "~/.kube/config"
        self.configuration = Configuration()
        self.configuration.connection_pool_maxsize = PARALLEL_REQUESTS
        try:
            merged = KubeConfigMerger(files).config
            if merged is None:
                raise UserError(f"there is no kubeconfig at {files}: pass --kubeconfig, or set KUBECONFIG")
            loader = KubeConfigLoader(merged, active_context=context, config_base_path=None)
            loader.load_and_set(self.configuration)
        except (ConfigException, OSError, YAMLError, TypeError) as error:
            cause = " ".join(str(error).split())
            raise UserError(f"cannot use the kubeconfig {files}: {cause}; see --kubeconfig and --context") from None
        self.namespace: str = namespace or loader.current_context["context"].get("namespace") or "default"
        if not re.fullmatch("[a-z0-9-]+", self.namespace):
            raise UserError(f"{self.namespace!r} is not a namespace's name")
        # What a printed kubectl command needs in order to reach this same cluster
        self.flags = ([f"--kubeconfig={files}"] if kubeconfig else []) + ([f"--context={context}"] if context else [])
        self._pool = RESTClientObject(self.configuration).pool_manager

    @property
    def login(self) -> dict[str, str]:
        return {scheme["key"]: scheme["value"] for scheme in self.configuration.auth_settings().values()}

    def get(self, collection: str, name: str, kind: type[T]) -> T:
        return msgspec.json.decode(self._read(f"{collection}/{quote(name, safe='')}", {}), type=kind)

    def items(self, collection: str, kind: type[T], **selectors: str) -> list[T]:
        """From the API server's cache, which is what keeps a list of 5,000 quick."""
        accept = METADATA_LIST if kind is Stub else "application/json"
        reply = self._read(collection, {"resourceVersion": "0", **selectors}, accept)
        page: Page[T] = msgspec.json.decode(reply, type=Page[kind])  # type: ignore[valid-type]
        return page.items or []

    def names(self, collection: str, **selectors: str) -> list[Meta]:
        return [stub.metadata for stub in self.items(collection, Stub, **selectors)]

    def _read(self, path: str, query: dict[str, Any], accept: str = "application/json") -> bytes:
        server = self.configuration.host
        headers = self.login | {"Accept": accept, "Accept-Encoding": "gzip", "User-Agent": "kubectl-nodecpu"}
        try:
            reply = self._pool.request("GET", server + path, None, query, headers, timeout=_TIMEOUT, retries=_RETRIES)
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise UserError(f"cannot reach the API server at {server}: {cause.__cause__ or cause}") from None
        body: bytes = reply.data
        if reply.status == 200:
            return body
        message = failure_message(body)
        if reply.status == 401:
            raise UserError(f"the API server at {server} does not accept your credentials; log in again")
        if reply.status == 403:
            raise ForbiddenError(f"you lack a right: {message}")
        if reply.status == 404:
            no_crd = names.GROUP in path and names.GROUP not in message
            raise UserError(NOT_INSTALLED) if no_crd else NotFoundError(message)
        raise UserError(f"the API server answered {reply.status}: {message}")
