"""A profile for people: each figure beside where it came from."""

import re
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from nodecpu_core.formats import counted
from nodecpu_core.profile import Cpu, Frequency, Machine, NodeCpuProfile, ProfileSpec

Row = tuple[str, str | None, str]

_MISLEADING = 0.03
_SOURCES = {
    "DMI": "DMI product name",
    "Board": "the board's model",
    "Cpufreq": "cpufreq",
    "CPPC": "ACPI CPPC nominal frequency",
    "ModelName": "the model's name",
}


def _mhz(value: int | None) -> str | None:
    return f"{value} MHz" if value else None


def _joined(*parts: str | None) -> str | None:
    return ", ".join(filter(None, parts)) or None


def _machine_rows(machine: Machine) -> Iterator[Row]:
    yield "Machine type", machine.type, _SOURCES.get(machine.type_source or "", "the firmware names none")
    yield "Hypervisor", machine.hypervisor or "none seen", "CPU flags, DMI and /sys"


def _cpu_rows(cpu: Cpu) -> Iterator[Row]:
    yield "CPU", cpu.model, "/proc/cpuinfo"
    yield "Architecture", cpu.architecture, "the kernel"
    design_source = "the CPU's ID numbers" if cpu.microarchitecture else "the CPU's ID numbers do not settle it"
    yield "Core design", cpu.microarchitecture, design_source
    counts = {"socket": cpu.sockets, "core": cpu.cores, "logical CPU": cpu.logical_cpus}
    yield "Topology", _joined(*(counted(n, noun) for noun, n in counts.items() if n)), "online CPUs in /sys"
    for kind in cpu.core_classes or ():
        clocks = {"measured": kind.measured_mhz, "kernel limit": kind.reported_max_mhz, "base": kind.base_mhz}
        figures = _joined(*(f"{name} {mhz} MHz" for name, mhz in clocks.items() if mhz))
        yield f"  {kind.name}", f"CPUs {kind.cpus}", figures or ""
    if cpu.numa_nodes:
        yield "NUMA nodes", str(cpu.numa_nodes), "/sys"


def _clock_rows(rates: Frequency) -> Iterator[Row]:
    best = {"Measured": "measured", "Cpufreq": "the kernel's limit"}.get(rates.max_source or "", "needs a measurement")
    yield "Maximum clock", _mhz(rates.max_mhz), best
    yield "  measured", _mhz(rates.measured_mhz), rates.unmeasured_reason or "a timed chain of one-cycle additions"
    limit_source = "cpufreq, highest of the online CPUs" if rates.reported_max_mhz else "cpufreq gives none"
    yield "  kernel limit", _mhz(rates.reported_max_mhz), limit_source
    if rates.policy_cap_mhz:
        yield "  policy cap", _mhz(rates.policy_cap_mhz), "cpufreq"
    yield "Base clock", _mhz(rates.base_mhz), _SOURCES.get(rates.base_source or "", "nothing states it")
    if rates.total_mhz:
        summed = "measured" if rates.measured_mhz else "maximum"
        yield "Capacity", _mhz(rates.total_mhz), f"{summed} clock, summed over the CPUs"
    boost = None if rates.boost is None else f"boost {'on' if rates.boost else 'off'}"
    if scaling := _joined(rates.driver, rates.governor, boost):
        yield "Scaling", scaling, "cpufreq"


def _probe_rows(spec: ProfileSpec) -> Iterator[Row]:
    if spec.speed:
        yield "Speed", str(spec.speed.score), f"one thread, benchmark {spec.speed.benchmark}"
    yield "PMU level", spec.pmu.level, spec.pmu.message or f"counted {', '.join(spec.pmu.events or ())}"


def _notes(rates: Frequency, cpu_mhz_line: str | None) -> Iterator[str]:
    if match := re.fullmatch(r"([0-9]{1,5})(\.[0-9]*)?", cpu_mhz_line or ""):
        said = f'/proc/cpuinfo says "cpu MHz: {match[1]}"'
        if not rates.max_mhz:
            yield f"{said}. That is a momentary or boot-time value, not a maximum."
        elif abs(gap := int(match[1]) / rates.max_mhz - 1) > _MISLEADING:
            side = "below" if gap < 0 else "above"
            yield f"{said}, {abs(gap):.0%} {side} the maximum here. Tools that rely on that line are misled."
    limit = rates.reported_max_mhz
    if limit and rates.measured_mhz and rates.measured_mhz > limit * (1 + _MISLEADING):
        yield f"The CPU really runs {rates.measured_mhz / limit - 1:.0%} above the kernel's limit."
    elif limit and rates.max_mhz and rates.max_mhz < limit:
        yield f"The kernel states {limit} MHz, but the CPU reaches only {rates.max_mhz} MHz even when it is idle."
    elif limit and not rates.measured_mhz and rates.boost is not False and limit <= (rates.base_mhz or 0) + 1:
        yield "The kernel's limit is only the base clock. If this CPU has turbo, only a measurement would show it."


def describe(profile: NodeCpuProfile, cpu_mhz_line: str | None) -> RenderableType:
    spec = profile.spec
    rates = spec.frequency or Frequency()
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("FACT", no_wrap=True)
    table.add_column("VALUE", overflow="fold")
    table.add_column("SOURCE", style="dim", overflow="fold")
    for rows in (_machine_rows(spec.machine or Machine()), _cpu_rows(spec.cpu), _clock_rows(rates), _probe_rows(spec)):
        for fact, value, source in rows:
            table.add_row(Text(fact), Text(value, "bold") if value else Text("unknown", "dim"), Text(source))
    return Group(table, *(Text.assemble(("\nNote: ", "yellow"), note) for note in _notes(rates, cpu_mhz_line)))
