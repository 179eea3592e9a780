"""What the rest of the cluster is promised, whatever one tenant does."""

import itertools
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from nodecpu_core import names
from tests.integration.operator.reading import class_of, conditions
from tools.harness.chart import NAMESPACE
from tools.harness.client import Client, monitors
from tools.harness.objects import ensure_namespace, make_monitor, make_node, make_profile
from tools.harness.simulated_fleet import spec_of
from tools.harness.waiting import eventually

LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{names.LEASE}"
MAX_MEBIBYTES = 400
LABEL_SECONDS = 2
# A busy machine can hold up one node. A blocked operator holds up all that come in a row.
NODES_IN_A_ROW = 3
WINDOW_SECONDS = 2
NAME = "bystander"

_serial = itertools.count()


def peak_mebibytes(process):
    process.require_running()
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def seconds_to_label_a_node(api):
    """It gives up once that is over LABEL_SECONDS."""
    name = f"new-{next(_serial)}"
    make_profile(api, make_node(api, name), **spec_of("fast"))
    started = time.monotonic()
    while not class_of(api, name) and time.monotonic() - started <= LABEL_SECONDS:
        time.sleep(0.1)
    return time.monotonic() - started


def _gaps(times):
    return [later - earlier for earlier, later in itertools.pairwise(times)]


class Bystander:
    """A small monitored workload in a namespace of its own, new nodes, and an eye on the Lease."""

    def __init__(self, cluster, fleet):
        self._cluster, self._api = cluster, cluster.api
        ensure_namespace(self._api, NAME)
        self._scraped_at = [self._time_scrapes(pod) for pod in fleet.add_workload(NAME, ["fast"] * 3, namespace=NAME)]
        make_monitor(self._api, NAME, namespace=NAME, window=f"{WINDOW_SECONDS}s")

    @staticmethod
    def _time_scrapes(worker):
        times = []

        async def handler(request):
            times.append(time.monotonic())
            return await worker.serve(request)

        worker.handler = handler
        return times

    @staticmethod
    def _state(api):
        found = conditions(api.get(f"{monitors(NAME)}/{NAME}"))
        return tuple(found.get(kind, {}).get("reason") for kind in ("Ready", "OnSchedule"))

    def _label_nodes(self, done):
        api, seconds = Client(self._api.kubeconfig), []
        while not done.wait(0.5) or len(seconds) < NODES_IN_A_ROW:
            seconds.append(seconds_to_label_a_node(api))
        return seconds

    def _look(self, done):
        api, looks = Client(self._api.kubeconfig), []
        while not done.wait(0.5) or not looks:
            looks.append((api.get(LEASE)["spec"], self._state(api)))
        return looks

    @contextmanager
    def watching(self, *flags, **options):
        operator = self._cluster.start_operator(*flags, wait=False, **options)
        operator.wait_until_ready(120)
        eventually(lambda: self._state(self._api) == ("Comparing", "WindowsMet"), what="the bystander's monitor")
        started, done = time.monotonic(), threading.Event()
        with ThreadPoolExecutor() as pool:
            labelling, looking = pool.submit(self._label_nodes, done), pool.submit(self._look, done)
            try:
                yield operator
            finally:
                done.set()
                print(f"The operator's peak was {peak_mebibytes(operator):.0f} MiB")
        leases, states = zip(*looking.result(), strict=True)
        assert peak_mebibytes(operator) < MAX_MEBIBYTES
        self._check_lease(leases)
        self._check_labelling(labelling.result())
        self._check_windows(started, states)

    @staticmethod
    def _check_lease(leases):
        assert {lease["leaseTransitions"] for lease in leases} == {0}
        renewals = [datetime.fromisoformat(lease["renewTime"]).timestamp() for lease in leases]
        assert max(_gaps([*renewals, time.time()])) < leases[0]["leaseDurationSeconds"] * 2 / 3, "the Lease lapsed"

    @staticmethod
    def _check_labelling(seconds):
        in_a_row = [seconds[first : first + NODES_IN_A_ROW] for first in range(len(seconds) - NODES_IN_A_ROW + 1)]
        assert max(map(min, in_a_row)) < LABEL_SECONDS, f"labelling new nodes took {seconds}"

    def _check_windows(self, started, states):
        assert set(states) == {("Comparing", "WindowsMet")}
        for times in self._scraped_at:
            gaps = _gaps([started, *(at for at in times if at > started), time.monotonic()])
            # A missed window leaves a gap of two, less however late the scrape before it was.
            assert max(gaps) < 1.8 * WINDOW_SECONDS, f"the bystander missed a window: {gaps}"
