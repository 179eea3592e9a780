"""`nodecpu-operator`: waits for the Lease, then leads."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
import socket
import sys

import uvloop

from nodecpu_core.api_paths import MONITORS, PROFILES
from nodecpu_core.daemon import missing_crd
from nodecpu_core.fatal import give_up
from nodecpu_core.kube.client import ApiError, KubeClient, jittered
from nodecpu_core.kube.credentials import Credentials
from nodecpu_operator.leader import Leader
from nodecpu_operator.runtime import metrics
from nodecpu_operator.runtime.caches import WatchLostError
from nodecpu_operator.runtime.lease import Lease
from nodecpu_operator.runtime.repeat_log import RepeatLog
from nodecpu_operator.server.endpoints import serve
from nodecpu_operator.settings import Settings

log = logging.getLogger(__name__)

_API_SERVER_MAX_DEPTH = 10_000


class OperatorReplica:
    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self._settings = settings
        self._credentials = credentials
        self._leader: Leader | None = None

    async def run(self) -> str | None:
        """Returns why it cannot run, unless a signal cancels it first."""
        async with contextlib.AsyncExitStack() as stack:
            try:
                server = await serve(
                    self._settings.address,
                    lambda: self._leader,
                    lambda: lease.held() if self._leader else lease.standing_by,
                )
            except OSError as error:
                return f"cannot listen on {self._settings.listen}: {error.strerror}; choose another with --listen"
            stack.push_async_callback(server.cleanup)
            # Only one process can hold an address on a host, so a restarted one may take its own Lease straight back.
            host, port, *_ = min(server.addresses)
            identity = f"{socket.gethostname()}_{host}:{port}"
            # The Lease has connections of its own, so that no backlog of other requests can delay its renewal.
            lease_kube = KubeClient(self._credentials, on_reply=metrics.count_api_request)
            lease = Lease(lease_kube, self._settings.namespace, identity)
            kube = KubeClient(self._credentials, lease.held, metrics.count_api_request)
            for client in (lease_kube, kube):
                stack.push_async_callback(client.aclose)
            stack.push_async_callback(lease.release)
            if missing := await _missing_crd(kube):
                return missing_crd(missing)
            metrics.LEADER.set_function(lease.held)
            while True:
                await lease.acquire()
                if failure := await self._lead(lease, Leader(self._settings, self._credentials, kube)):
                    return failure
                log.warning("Another replica has taken the Lease; standing by")

    async def _lead(self, lease: Lease, leader: Leader) -> str | None:
        self._leader, failure = leader, None
        try:
            async with asyncio.TaskGroup() as tasks:
                work = tasks.create_task(leader.run(api_server_answers=lease.held))
                await lease.keep()
                work.cancel()
        except* WatchLostError as lost:
            failure = str(_first(lost))
        finally:
            self._leader = None
        return failure


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def _missing_crd(kube: KubeClient) -> str | None:
    failures = RepeatLog(log)
    for path in (PROFILES, MONITORS):
        while True:
            try:
                await kube.count(path)
                break
            except ApiError as error:
                if error.status == 404:
                    return path.rpartition("/")[2]
                failures.report("Waiting to start: %s", error)
                await asyncio.sleep(jittered(2))
    return None


async def _run_until_signal(replica: OperatorReplica) -> str | None:
    task = asyncio.create_task(replica.run())
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        return await task
    except asyncio.CancelledError:
        return None


def main() -> None:
    settings = Settings.from_command_line()
    replica = OperatorReplica(settings, Credentials())
    # Each scrape in flight holds a socket, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # A tenant can nest a pod's managedFields as deeply as the API server allows, and skipping over them recurses.
    sys.setrecursionlimit(_API_SERVER_MAX_DEPTH + sys.getrecursionlimit())
    gc.freeze()  # Spares every collection a walk through the imported modules.
    gc.set_threshold(10_000)  # A round makes millions of short-lived objects, and hardly a cycle.
    sys.setswitchinterval(0.001)  # While a large target is judged on a thread, the event loop waits this long a turn.
    if failure := uvloop.run(_run_until_signal(replica)):
        give_up(failure)
