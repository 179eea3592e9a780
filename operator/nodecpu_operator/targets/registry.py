"""Makes a target of each monitor, or says why not."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from weakref import WeakValueDictionary

from pydantic import ValidationError

from nodecpu_core.model import Condition
from nodecpu_core.monitor import MonitorSpec
from nodecpu_operator.runtime.budget import MIB
from nodecpu_operator.runtime.conditions import condition
from nodecpu_operator.runtime.monitor_cache import MAX_SPEC_BYTES, NAMESPACE_SPEC_BYTES, MonitorCache, MonitorFacts
from nodecpu_operator.runtime.work_queue import WorkQueue
from nodecpu_operator.sampling.collector import Sources
from nodecpu_operator.sampling.lanes import Lane, LaneCapacity
from nodecpu_operator.sampling.memory import LEAST_PODS_COUNTED, SamplingMemory
from nodecpu_operator.targets.roster import limit_reached
from nodecpu_operator.targets.target import SharedByTargets, Target

_TRY_AGAIN_SECONDS = 60
_SPEC_LIMITS = {
    "too large": f"Its spec is over {MAX_SPEC_BYTES // 1024} KiB; shorten spec.selector.",
    "no room": f"A namespace's monitors may have {NAMESPACE_SPEC_BYTES // MIB} MiB of specs, and less where others "
    "have much too; shorten their selectors, and then create this one again.",
}


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: str
    message: str

    @property
    def condition(self) -> Condition:
        return condition("Ready", False, self.reason, self.message)

    @property
    def keeps_verdict(self) -> bool:
        """What was found before a limit was reached stands, with its date."""
        return self.reason in ("SpecTooLarge", "TooManyPods")


@dataclass(frozen=True, slots=True)
class _Decision:
    uid: str
    generation: int
    outcome: Target | Refusal
    task: asyncio.Task[None] | None


class Targets:
    """Run it once the caches are loaded."""

    def __init__(self, monitors: MonitorCache, sources: Sources, capacity: LaneCapacity) -> None:
        self._monitors = monitors
        self._capacity = capacity
        self._shared = SharedByTargets(sources, SamplingMemory(), lambda target: self._tell(target.key))
        self._queue = WorkQueue("Monitor", self._reconcile)
        self._decisions: dict[str, _Decision] = {}
        # A lane lasts while anything uses it, so a namespace cannot shed its debt by editing its only monitor.
        self._lanes: WeakValueDictionary[str, Lane] = WeakValueDictionary()
        self._by_namespace: dict[str, dict[str, Target]] = {}
        self.listeners: list[Callable[[str], None]] = []
        """Each is called with a monitor's key after each of its windows, and when it starts, stops or is refused."""

    def get(self, key: str) -> Target | Refusal | None:
        """None if there is no such monitor, or if it has yet to be looked at as it now is."""
        monitor, decision = self._monitors.items.get(key), self._decisions.get(key)
        current = monitor and decision and (monitor.uid, monitor.generation) == (decision.uid, decision.generation)
        return decision.outcome if decision and current else None

    def in_namespace(self, namespace: str) -> Mapping[str, Target]:
        return self._by_namespace.get(namespace, {})

    async def run(self) -> None:
        self._monitors.listeners.append(self._queue.add)
        for key in self._monitors.items:
            self._queue.add(key)
        try:
            await self._queue.run()
        finally:
            for key in list(self._decisions):
                self._stop(key)

    async def _reconcile(self, key: str) -> None:
        outcome, monitor = self.get(key), self._monitors.items.get(key)
        if isinstance(outcome, Target):
            return
        self._stop(key)
        if monitor:
            outcome = self._decide(monitor)
            task = asyncio.create_task(outcome.run()) if isinstance(outcome, Target) else None
            self._decisions[key] = _Decision(monitor.uid, monitor.generation, outcome, task)
        self._tell(key)

    def _decide(self, monitor: MonitorFacts) -> Target | Refusal:
        namespace, budget = monitor.namespace, self._shared.memory.pods
        if monitor.spec_left_out:
            return Refusal("SpecTooLarge", _SPEC_LIMITS[monitor.spec_left_out])
        try:
            spec = MonitorSpec.model_validate_json(monitor.spec_json)
        except ValidationError as error:
            first = error.errors()[0]
            fix = "Correct it, and check that the CRD is of the same release as the operator."
            return Refusal("InvalidSpec", f"{'.'.join(map(str, ('spec', *first['loc'])))}: {first['msg']}. {fix}")
        if key := spec.selector.impossible_key():
            why = "a label's name has at most 63 characters, and its prefix 253"
            return Refusal("InvalidSelector", f"Fix spec.selector: no pod can have the label {key}, since {why}.")
        if not budget.allows(namespace, LEAST_PODS_COUNTED):
            self._queue.add_in(_TRY_AGAIN_SECONDS, monitor.key)
            return Refusal("TooManyPods", limit_reached(budget, namespace, LEAST_PODS_COUNTED))
        lane = self._lanes.get(namespace) or self._lanes.setdefault(namespace, Lane(namespace, self._capacity))
        target = Target(monitor, spec, lane, self._shared)
        self._by_namespace.setdefault(namespace, {})[monitor.name] = target
        return target

    def _stop(self, key: str) -> None:
        decision = self._decisions.pop(key, None)
        if decision and decision.task and isinstance(target := decision.outcome, Target):
            decision.task.cancel()
            target.close()
            del self._by_namespace[target.namespace][target.name]
            if not self._by_namespace[target.namespace]:
                del self._by_namespace[target.namespace]

    def _tell(self, key: str) -> None:
        for listener in self.listeners:
            listener(key)
