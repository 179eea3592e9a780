"""Sorts the CPUs of a hybrid processor into kinds of core."""

from typing import NamedTuple

from nodecpu_agent import files
from nodecpu_agent.hardware import arm
from nodecpu_agent.hardware.topology import CPUS, Cpus

_INTEL_KINDS = {"performance": "cpu_core", "efficiency": "cpu_atom", "low-power": "cpu_lowpower"}
_TIER_STEP = 0.85  # favoured cores lead others of their kind by less than this


class CoreKind(NamedTuple):
    name: str
    cpus: Cpus


def _named_kinds(tree: files.Tree, online: Cpus, parts: dict[int, arm.CorePart]) -> list[CoreKind]:
    kinds = [
        CoreKind(part.name, frozenset(cpu for cpu in parts if parts[cpu] == part))
        for part in sorted(set(parts.values()), reverse=True)
    ] or [
        CoreKind(name, cpus)
        for name, device in _INTEL_KINDS.items()
        if (cpus := online & (files.cpu_list(tree.read(f"sys/devices/{device}/cpus")) or frozenset()))
    ]
    each_cpu_once = sorted(cpu for kind in kinds for cpu in kind.cpus) == sorted(online)
    return kinds if each_cpu_once else []


def _tiers(cpus: Cpus, limits_mhz: dict[int, int]) -> list[Cpus]:
    """Split CPUs wherever their hardware limits lie far apart, fastest first."""
    if not cpus <= limits_mhz.keys():
        return [cpus]
    tiers: list[list[int]] = []
    for cpu in sorted(cpus, key=limits_mhz.__getitem__, reverse=True):
        if not tiers or limits_mhz[cpu] < _TIER_STEP * limits_mhz[tiers[-1][-1]]:
            tiers.append([])
        tiers[-1].append(cpu)
    return [frozenset(tier) for tier in tiers]


def core_kinds(
    tree: files.Tree, online: Cpus, parts: dict[int, arm.CorePart], limits_mhz: dict[int, int]
) -> list[CoreKind]:
    """The kinds, fastest first. Most machines have one."""
    named = _named_kinds(tree, online, parts)
    if not named:
        names = list(_INTEL_KINDS)
        return [CoreKind(names[min(rank, 2)], cpus) for rank, cpus in enumerate(_tiers(online, limits_mhz))]

    def strength(kind: CoreKind) -> tuple[int, int]:
        capacity = tree.number(f"{CPUS}/cpu{min(kind.cpus)}/cpu_capacity") if parts else None
        return capacity or 0, max(limits_mhz.get(cpu, 0) for cpu in kind.cpus)

    kinds = [CoreKind(kind.name, cpus) for kind in named for cpus in _tiers(kind.cpus, limits_mhz)]
    return sorted(kinds, key=strength, reverse=True)
