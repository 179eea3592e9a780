"""Rounds clocks to multiples of 100 MHz in such a way that noise and rounding edges split no class."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from nodecpu_core import names
from nodecpu_core.profile_facts import LEAVE_BEYOND
from nodecpu_operator.controllers.labels.ceilings import Ceilings

JOIN_WITHIN = 0.03
# Below 2 GHz, 3% is less than the rounding itself.
_LEAST_MARGIN_MHZ = 60
_CLOCK_LABELS = (names.CPU_CLASS, names.MAX_MHZ, names.MEASURED_MHZ, names.BASE_MHZ)

# One label on one CPU model: (label, cpu-model, microarchitecture).
Scale = tuple[str, str | None, str | None]


def scale_of(label: str, labels: Mapping[str, str]) -> Scale:
    return label, labels.get(names.CPU_MODEL), labels.get(names.MICROARCHITECTURE)


def snap(mhz: int, own: int | None, fleet: Mapping[int, int], *, noisy: bool) -> int:
    """The label for a clock, given the node's present one and how many nodes of its model have each other one."""

    def near(step: int, share: float) -> bool:
        return abs(mhz - step) <= max(_LEAST_MARGIN_MHZ, share * step if noisy else 0)

    if own is not None and near(own, LEAVE_BEYOND):
        return own
    choices = [step for step in fleet if near(step, JOIN_WITHIN)]
    rounded = max(100, (mhz + 50) // 100 * 100)
    return max(choices, key=lambda step: (fleet[step], -abs(mhz - step), step), default=rounded)


class FleetClocks:
    """The steps that nodes were given. Editing a label by hand does not move a node here."""

    def __init__(self) -> None:
        self.ceilings = Ceilings()
        self._labels: dict[str, Mapping[str, str]] = {}
        self._counts: defaultdict[Scale, Counter[int]] = defaultdict(Counter)

    def own(self, node: str, scale: Scale) -> int | None:
        return _steps(self._labels.get(node, {})).get(scale)

    def counts(self, scale: Scale) -> Mapping[int, int]:
        return self._counts.get(scale, {})

    def record(self, node: str, labels: Mapping[str, str]) -> None:
        for scale, step in _steps(self._labels.pop(node, {})).items():
            self._counts[scale] -= Counter([step])
        if labels:
            self._labels[node] = labels
        for scale, step in _steps(labels).items():
            self._counts[scale][step] += 1


def _steps(labels: Mapping[str, str]) -> dict[Scale, int]:
    digits = {label: labels.get(label, "").rpartition("-")[2] for label in _CLOCK_LABELS}
    return {
        scale_of(label, labels): int(text) for label, text in digits.items() if text.isdecimal() and text.endswith("00")
    }
