"""Joins what the files say with what the probes measured, into a profile's spec."""

from dataclasses import dataclass

from nodecpu_agent.hardware.inventory import Inventory
from nodecpu_agent.probes.prober import Peaks
from nodecpu_core.profile import MAX_MHZ, Pmu, ProfileSpec, Speed


@dataclass(frozen=True)
class Measured:
    peaks: Peaks
    benchmark: str
    unmeasured_reason: str | None = None
    ceiling_mhz: float | None = None
    """What the chip can reach, where the kernel overstates that."""


def _whole_mhz(mhz: float | None) -> int | None:
    return round(mhz) if mhz and 1 <= mhz <= MAX_MHZ else None


def build_spec(inventory: Inventory, pmu: Pmu, boot_id: str | None, measured: Measured | None) -> ProfileSpec:
    """`measured` is None for a captured machine."""
    clocks = [_whole_mhz(mhz) for mhz in (measured.peaks.mhz if measured else [None] * len(inventory.kinds))]
    measured_mhz = max(filter(None, clocks), default=None)
    reported_mhz = inventory.frequency.reported_max_mhz
    ceiling_mhz = _whole_mhz(measured.ceiling_mhz) if measured else None
    max_mhz = max(filter(None, (measured_mhz, ceiling_mhz or reported_mhz)), default=None)

    cpu = inventory.cpu
    capacities = [(cpu.logical_cpus, measured_mhz or max_mhz)]
    if cpu.core_classes:
        classes = [
            kind.model_copy(update={"measured_mhz": mhz}) for kind, mhz in zip(cpu.core_classes, clocks, strict=True)
        ]
        cpu = cpu.model_copy(update={"core_classes": classes})
        capacities = [(kind.logical_cpus, kind.measured_mhz or kind.reported_max_mhz) for kind in classes]
    totals = [count * mhz for count, mhz in capacities if mhz]

    reason = (measured.unmeasured_reason or "the probe gave no usable reading") if measured else "no probe was run"
    frequency = inventory.frequency.model_copy(
        update={
            "max_mhz": max_mhz,
            "max_source": max_mhz and ("Cpufreq" if max_mhz == reported_mhz else "Measured"),
            "measured_mhz": measured_mhz,
            "unmeasured_reason": None if measured_mhz else reason,
            "total_mhz": sum(totals) if len(totals) == len(capacities) else None,
        }
    )
    speed = None
    if measured and measured.peaks.score:
        speed = Speed(score=max(1, round(measured.peaks.score)), benchmark=measured.benchmark)
    machine = inventory.machine if inventory.machine.wire() else None
    return ProfileSpec(boot_id=boot_id, machine=machine, cpu=cpu, frequency=frequency, pmu=pmu, speed=speed)


def peaks_in(spec: ProfileSpec, benchmark: str) -> Peaks:
    """The measurements that a spec was built from."""
    clocks = tuple(kind.measured_mhz for kind in spec.cpu.core_classes or ())
    score = spec.speed.score if spec.speed and spec.speed.benchmark == benchmark else None
    return Peaks(clocks or (spec.frequency.measured_mhz if spec.frequency else None,), score)
