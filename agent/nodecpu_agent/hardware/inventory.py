"""Gathers every fact that files give into one value."""

from dataclasses import dataclass

from nodecpu_agent import files
from nodecpu_agent.hardware import arm, frequency, identity, topology
from nodecpu_agent.hardware.core_kinds import core_kinds
from nodecpu_agent.hardware.cpuinfo import CpuInfo
from nodecpu_agent.hardware.machine import read_machine
from nodecpu_core.profile import CoreClass, Cpu, Frequency, Machine


class NoCpus(Exception):
    """Neither /proc/cpuinfo nor /sys lists a CPU."""


@dataclass(frozen=True)
class Inventory:
    machine: Machine
    cpu: Cpu
    frequency: Frequency
    kinds: list[topology.Cpus]
    """The CPUs of each kind of core, fastest first."""
    saves_power: bool


def read_inventory(tree: files.Tree, info: CpuInfo) -> Inventory:
    online = topology.online_cpus(tree, info)
    if not online:
        raise NoCpus(f"neither proc/cpuinfo nor {topology.CPUS} lists a CPU")
    parts = arm.parts(tree, info, online)
    vendor, model, microarchitecture = identity.identify(info, parts)
    limits_mhz = frequency.reported_max_mhz(tree, online)
    kinds = core_kinds(tree, online, parts, limits_mhz)
    # A clock in the model's name is that of its fastest cores.
    bases = [frequency.base(tree, kind.cpus, None if rank else model) for rank, kind in enumerate(kinds)]
    classes = [
        CoreClass(
            name=kind.name,
            cpus=files.format_cpu_list(kind.cpus),
            logical_cpus=len(kind.cpus),
            reported_max_mhz=max(limits_mhz.get(cpu, 0) for cpu in kind.cpus) or None,
            base_mhz=base.mhz if base else None,
        )
        for kind, base in zip(kinds, bases, strict=True)
    ]
    sockets = topology.sockets(tree, info, online) or []
    # Device trees on older kernels pass off each cluster of unlike cores as a package.
    if len({frozenset(parts.get(cpu) for cpu in socket) - {None} for socket in sockets}) > 1:
        sockets = []
    cpu = Cpu(
        architecture=identity.architecture(tree, info),
        vendor=vendor,
        model=model,
        microarchitecture=microarchitecture,
        sockets=len(sockets) or None,
        cores=len(topology.cores(tree, info, online) or ()) or None,
        logical_cpus=len(online),
        numa_nodes=topology.numa_nodes(tree),
        core_classes=classes if len(classes) > 1 else None,
    )
    rates = frequency.read_frequency(tree, limits_mhz, online, bases[0])
    saves_power = frequency.saves_power(tree, kinds[0].cpus, rates)
    return Inventory(read_machine(tree, info), cpu, rates, [kind.cpus for kind in kinds], saves_power)
