"""The agent's parts, and the loop that drives its probes and samples."""

import random
import time
from collections.abc import Callable, Collection
from typing import NoReturn

from nodecpu_agent import files
from nodecpu_agent.counters.ledger import PodLedger
from nodecpu_agent.counters.usage import NodeCapacity
from nodecpu_agent.hardware.cpuinfo import read_cpuinfo
from nodecpu_agent.pmu import probe_pmu, saved_pmu
from nodecpu_agent.probes.meter import Meter, node_times
from nodecpu_agent.probes.prober import Prober
from nodecpu_agent.probes.steady import PERIOD_SECONDS
from nodecpu_agent.progress import Progress
from nodecpu_agent.settings import AgentSettings
from nodecpu_agent.writer.light_client import LightClient
from nodecpu_agent.writer.profile_writer import ProfileWriter
from nodecpu_core.access.daemon_access import DaemonAccess
from nodecpu_core.report import Report

_MAX_ROUNDS_PER_PERIOD = 18


class Agent:
    def __init__(self, settings: AgentSettings) -> None:
        self._settings = settings
        self.progress = Progress()
        self.ledger = PodLedger(settings.cgroup_root)
        api = LightClient(DaemonAccess(settings.service_account_dir))
        self.writer = ProfileWriter(api, settings.node_name, self.progress)
        self.meter: Meter | None = None
        self.rounds = 0

    def _first_measurement(self) -> Meter:
        tree, settings = files.Tree(), self._settings
        info = read_cpuinfo(tree)
        pmu = (saved_pmu(settings.pmu_file, tree.boot_id()) if settings.pmu_file else None) or probe_pmu(tree, info)
        rounds_per_period = min(int(PERIOD_SECONDS / settings.probe_interval), _MAX_ROUNDS_PER_PERIOD)
        return Meter(tree, info, pmu, Prober(), rounds_per_period)

    def run(self, start: Callable[[Callable[[], None]], None]) -> NoReturn:
        """Measure the machine, `start` the loops that publish it, and go on measuring."""
        self.progress.expect("probes", self._settings.startup_jitter)
        contact_at = time.monotonic() + random.uniform(0, self._settings.startup_jitter)
        self.meter = meter = self._first_measurement()
        meter.probe()
        time.sleep(max(0, contact_at - time.monotonic()))
        for loop in (self.writer.node.run, self.writer.profile.run, lambda: self.writer.run(meter)):
            start(loop)
        interval = self._settings.probe_interval
        while True:
            self.progress.expect("probes", interval)
            self.ledger.sample()
            # Uneven pauses keep the probes from falling into step with periodic work, or with another agent's.
            self.ledger.follow_for(interval * random.uniform(0.9, 1.1))
            before = meter.spec
            meter.probe()
            self.rounds += 1
            if meter.spec is not before:
                self.writer.changed.set()

    def report(self, uids: Collection[str], *, usage: bool) -> Report:
        capacity = None
        if usage and self.meter:
            spec = self.meter.spec
            total_mhz = spec.frequency.total_mhz if spec.frequency else None
            capacity = NodeCapacity(spec.cpu.logical_cpus, total_mhz, self.writer.advertised_cpus)
        times = node_times()
        return Report(
            node=self._settings.node_name,
            speed=self.meter.speed if self.meter else None,
            busy_seconds=times.busy_seconds,
            steal_seconds=times.steal_seconds,
            pods=self.ledger.reports(uids, capacity),
        )
