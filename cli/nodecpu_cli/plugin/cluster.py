"""The user's cluster, reached with the user's own rights."""

import os
import re
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from nodecpu_cli.errors import UserError
from nodecpu_core import names
from nodecpu_core.access.api_access import AccessError
from nodecpu_core.access.kubeconfig import KubeconfigContext, NoKubeconfigError
from nodecpu_core.kube.blocking import BlockingClient
from nodecpu_core.kube.client import ApiError, KubeClient, RequestTimeouts
from nodecpu_core.kube.credentials import Credentials
from nodecpu_core.kube.objects import Meta, Stub

T = TypeVar("T")

NOT_INSTALLED = "nodecpu is not installed in this cluster: install its Helm chart first"
_TIMEOUTS = RequestTimeouts(read_seconds=60, connect_seconds=5)


class ForbiddenError(UserError):
    pass


class NotFoundError(UserError):
    pass


class Cluster:
    def __init__(self, kubeconfig: Path | None, context: str | None, namespace: str | None) -> None:
        files = str(Path(kubeconfig).expanduser()) if kubeconfig else os.environ.get("KUBECONFIG") or "~/.kube/config"
        try:
            chosen = KubeconfigContext(files, context)
            credentials = Credentials(chosen.access, user_agent="kubectl-nodecpu", compressed=True)
            self._client = BlockingClient(credentials, _TIMEOUTS)
        except NoKubeconfigError:
            raise UserError(f"there is no kubeconfig at {files}: pass --kubeconfig, or set KUBECONFIG") from None
        except (AccessError, OSError) as error:
            raise UserError(f"cannot use the kubeconfig {files}: {error}; see --kubeconfig and --context") from None
        self.access = chosen.access
        self.namespace = namespace or chosen.namespace or "default"
        if not re.fullmatch("[a-z0-9-]+", self.namespace):
            raise UserError(f"{self.namespace!r} is not a namespace's name")
        # What a printed kubectl command needs in order to reach this same cluster
        self.flags = ([f"--kubeconfig={files}"] if kubeconfig else []) + ([f"--context={context}"] if context else [])

    def get(self, collection: str, name: str, kind: type[T]) -> T:
        return self._read(collection, lambda kube: kube.get(f"{collection}/{quote(name, safe='')}", kind))

    def items(self, collection: str, kind: type[T], **selectors: str) -> list[T]:
        """From the API server's cache, which is what keeps a list of 5,000 quick."""
        return self._read(collection, lambda kube: kube.cached(collection, kind, **selectors))

    def names(self, collection: str, **selectors: str) -> list[Meta]:
        return [stub.metadata for stub in self.items(collection, Stub, **selectors)]

    def _read(self, collection: str, request: Callable[[KubeClient], Coroutine[Any, Any, T]]) -> T:
        try:
            return self._client.call(request)
        except ApiError as error:
            raise self._in_users_words(error, collection) from None

    def _in_users_words(self, error: ApiError, collection: str) -> UserError:
        server = self.access.server
        if error.status == 0:
            return UserError(f"cannot reach the API server at {server}: {error.cause}")
        if error.status == 401:
            return UserError(f"the API server at {server} does not accept your credentials; log in again")
        if error.status == 403:
            return ForbiddenError(f"you lack a right: {error.cause}")
        if error.status == 404:
            no_crd = names.GROUP in collection and names.GROUP not in error.cause
            return UserError(NOT_INSTALLED) if no_crd else NotFoundError(error.cause)
        return UserError(str(error))
