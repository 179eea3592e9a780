"""How both daemons find their cluster."""

import contextlib
import os
import time
from pathlib import Path

from nodecpu_core.access.api_access import AccessError, ApiAccess
from nodecpu_core.access.service_account import SERVICE_ACCOUNT_DIR, service_account_access
from nodecpu_core.fatal import give_up

_RELOAD_EVERY_SECONDS = 1


class DaemonAccess:
    """The cluster that KUBECONFIG names, or else the one that this pod runs in. Without either, the daemon ends."""

    def __init__(self, service_account_dir: Path = SERVICE_ACCOUNT_DIR) -> None:
        self._service_account_dir = service_account_dir
        self._kubeconfig = os.environ.get("KUBECONFIG")
        try:
            self.current = self._load()
        except AccessError as error:
            if self._kubeconfig:
                give_up(f"cannot use the kubeconfig {self._kubeconfig} (from KUBECONFIG): {error}")
            give_up(f"no kubeconfig: set KUBECONFIG, or run in a pod with a service account ({error})")

    def _load(self) -> ApiAccess:
        self._loaded_at = time.monotonic()
        if not self._kubeconfig:
            return service_account_access(self._service_account_dir)
        from nodecpu_core.access.kubeconfig import KubeconfigContext  # Its libraries would cost memory on every node.

        return KubeconfigContext(self._kubeconfig).access

    def reload(self) -> None:
        """Call this after a 401: a kubeconfig's token is otherwise read only once."""
        if time.monotonic() - self._loaded_at > _RELOAD_EVERY_SECONDS:
            with contextlib.suppress(AccessError):  # A file caught in mid-rotation is read after the next refusal.
                # The kubeconfig may have been switched to another cluster, whose token this one must never see.
                if (fresh := self._load()).server == self.current.server:
                    self.current = fresh
