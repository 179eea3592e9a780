"""Leader election on a Lease, with every deadline on this process's monotonic clock."""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime
from typing import Any

from nodecpu_core import names
from nodecpu_core.kube.client import WRITE_TIMEOUT_SECONDS, ApiError, KubeClient, jittered
from nodecpu_operator.runtime.repeat_log import RepeatLog

log = logging.getLogger(__name__)

DURATION_SECONDS = 18
# The last write that a cut-off leader starts has timed out before another replica may take over.
_WRITING_SECONDS = DURATION_SECONDS - WRITE_TIMEOUT_SECONDS - 1
_RENEW_SECONDS = 3
_POLL_SECONDS = 1


class Lease:
    """An outage only suspends the leader's writes. It stops leading once it sees that another replica has led."""

    def __init__(self, kube: KubeClient, namespace: str, identity: str) -> None:
        self._kube = kube
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._path = f"{self._collection}/{names.LEASE}"
        self._identity = identity
        self._lease: dict[str, Any] | None = None
        self._unchanged_since = 0.0
        self._may_write_until = 0.0
        self._failures_log = RepeatLog(log)
        self.standing_by = False

    def held(self) -> bool:
        return time.monotonic() < self._may_write_until

    async def acquire(self) -> None:
        while not self.held():
            try:
                await self._read()
                if self._holder() in (None, self._identity) or self._expired():
                    await self._claim()
                    return
                self.standing_by = True
            except ApiError as error:
                if not error.outdated or self._lease is None:
                    self._failures_log.report("Cannot take the Lease: %s", error)
            await asyncio.sleep(jittered(_POLL_SECONDS))

    async def keep(self) -> None:
        """Renew the Lease until another replica has had it."""
        failed = False
        while True:
            await asyncio.sleep(jittered(_POLL_SECONDS) if failed else _RENEW_SECONDS)
            try:
                if failed:
                    await self._read()
                if self._lease is not None and self._holder() != self._identity:
                    self._may_write_until = 0
                    return
                await self._claim()
                failed = False
            except ApiError as error:
                self._failures_log.report("Cannot renew the Lease: %s", error)
                failed = True

    async def release(self) -> None:
        """Let a standby replica take over at once."""
        held, self._may_write_until = self.held(), 0
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(3):
                if held:
                    await self._read()  # A renewal may have been cancelled after it landed.
                if held and self._lease and self._holder() == self._identity:
                    spec = self._lease["spec"] | {"holderIdentity": None}
                    await self._kube.send("PUT", self._path, self._lease | {"spec": spec}, dict)

    def _holder(self) -> str | None:
        return (self._lease or {}).get("spec", {}).get("holderIdentity") or None

    def _expired(self) -> bool:
        return time.monotonic() - self._unchanged_since > DURATION_SECONDS

    async def _read(self) -> None:
        try:
            lease = await self._kube.get(self._path, dict)
        except ApiError as error:
            if error.status != 404:
                raise
            lease = None
        if lease is None and self._holder() not in (None, self._identity) and not self._expired():
            return  # Deleted under its holder, which may still be writing and will make it again.
        if lease != self._lease:
            self._lease, self._unchanged_since = lease, time.monotonic()

    async def _claim(self) -> None:
        started = time.monotonic()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = self._lease or {"metadata": {"name": names.LEASE}}
        spec = lease.get("spec", {}) | {"leaseDurationSeconds": DURATION_SECONDS, "renewTime": now}
        if self._holder() != self._identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec |= {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}
        method, path = ("PUT", self._path) if self._lease else ("POST", self._collection)
        self._lease = await self._kube.send(method, path, lease | {"spec": spec}, dict)
        self._may_write_until = started + _WRITING_SECONDS
