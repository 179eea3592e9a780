"""Finds the pods that a monitor selects, in the cache. It costs the API server nothing."""

import time

from nodecpu_core.placement.matching import selects
from nodecpu_core.selector import LabelSelector
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.runtime.pods.cache import NamespacePods
from nodecpu_operator.runtime.pods.pod import CachedPod, PodTemplate, label_lines

_TEMPLATES_AT_A_TIME = 25


class Selection:
    def __init__(self, selector: LabelSelector, cpu: CpuAllowance) -> None:
        self._selector = selector
        self._cpu = cpu
        # One label that every match has rules out nearly all templates at little cost.
        self._required_line = label_lines(list((selector.match_labels or {}).items())[:1])
        self._revision: int | None = None
        self._templates: set[PodTemplate] = set()

    async def pods(self, namespace: NamespacePods) -> list[CachedPod]:
        await self._cpu.pace()
        if self._revision != namespace.revision:
            revision = namespace.revision
            self._templates, self._revision = await self._matching(namespace), revision
        started, templates = time.thread_time(), self._templates
        owned = (namespace.by_owner.get(owner, {}) for owner in {template.owner for template in templates})
        found = [pod for pods in owned for pod in pods.values() if pod.template in templates and pod.running]
        self._cpu.charge(time.thread_time() - started)
        return found

    def keep_at_most(self, templates: int) -> None:
        """What it remembers must not outgrow the pods for which the monitor has room."""
        if len(self._templates) > templates:
            self._templates, self._revision = set(), None

    async def _matching(self, namespace: NamespacePods) -> set[PodTemplate]:
        started, matching = time.thread_time(), set[PodTemplate]()
        likely = [each for each in namespace.templates.values() if self._required_line in each.label_lines]
        while True:
            batch, likely[-_TEMPLATES_AT_A_TIME:] = likely[-_TEMPLATES_AT_A_TIME:], []
            matching.update(each for each in batch if selects(self._selector, each.labels))
            self._cpu.charge(time.thread_time() - started)
            if not likely:
                return matching
            await self._cpu.pace()
            started = time.thread_time()
