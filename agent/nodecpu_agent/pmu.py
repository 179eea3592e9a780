"""Finds the PMU level by counting events: one that a hypervisor filters opens without error, and counts zero.

`python -m nodecpu_agent.pmu FILE` is the init container. It alone holds a capability, and leaves its result in FILE.
"""

import errno
import logging
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from nodecpu_agent import files
from nodecpu_agent.hardware.cpuinfo import CpuInfo, read_cpuinfo
from nodecpu_agent.probes import perf_event
from nodecpu_agent.probes.affinity import allowed_cpus, pinned
from nodecpu_core.model import Model
from nodecpu_core.profile import Pmu, PmuLevel

log = logging.getLogger(__name__)

_DEVICES = "sys/bus/event_source/devices"
_CORE_PMU = re.compile(r"cpu|cpu_core|cpu_atom|cpum_cf|armv[6-9].*|apple_.*_pmu")
_NO_SUCH_EVENT = (errno.ENOENT, errno.EOPNOTSUPP, errno.EINVAL, errno.ENODEV)

_GENERIC = {"cycles": 0, "instructions": 1}
# The events of the architectural, standard and enhanced levels. All but the generic ones are raw codes.
_INTEL = (_GENERIC, {"loads": 0x81D0, "l2-requests": 0xFF24}, {"llc-references": 0x4F2E, "llc-misses": 0x412E})
_AMD = (_GENERIC, {"loads": 0x0129, "l2-misses": 0x0964}, {"fills-from-l3": 0x0243})
_ARM = (
    {"cycles": 0x11, "instructions": 0x08},
    {"l2-accesses": 0x16, "l2-refills": 0x17},
    {"llc-reads": 0x36, "llc-read-misses": 0x37, "l3-accesses": 0x2B},
)
# Processors implement different last-level events, so any one of those is enough.
_LEVELS: dict[PmuLevel, Callable[[list[bool]], bool]] = {"architectural": all, "standard": all, "enhanced": any}

Counter = Callable[[int, int], int]


class _PmuDevice(NamedTuple):
    name: str
    kind: int
    cpu: int


class _SavedPmu(Model):
    boot_id: str | None = None
    pmu: Pmu


def _event_table(info: CpuInfo) -> tuple[dict[str, int], ...]:
    vendor = info.line("vendor_id")
    if vendor == "GenuineIntel":
        return _INTEL
    if vendor in ("AuthenticAMD", "HygonGenuine") and (info.number("cpu family") or 0) >= 0x17:
        return _AMD
    return _ARM if info.line("CPU implementer") else (_GENERIC,)


def _core_devices(tree: files.Tree) -> list[str]:
    return [name for name in tree.names(_DEVICES) if _CORE_PMU.fullmatch(name)]


def _usable_device(tree: files.Tree) -> _PmuDevice | None:
    """A hybrid CPU has a PMU for each kind of core, which counts only there. Intel's big cores sort last."""
    allowed = allowed_cpus()
    for name in reversed(_core_devices(tree)):
        if cpus := allowed & (files.cpu_list(tree.read(f"{_DEVICES}/{name}/cpus")) or allowed):
            return _PmuDevice(name, tree.number(f"{_DEVICES}/{name}/type") or perf_event.RAW, min(cpus))
    return None


def _counts(count: Counter, kind: int, config: int) -> bool:
    try:
        return count(kind, config) > 0
    except OSError as error:
        if error.errno in _NO_SUCH_EVENT:
            return False
        raise


def _climb(count: Counter, device: _PmuDevice, table: tuple[dict[str, int], ...]) -> Pmu:
    reached: PmuLevel = "none"
    counted: list[str] = []
    hybrid = device.kind << 32 if device.name == "cpu_atom" else 0  # generic events go to the big cores unless told
    for (level, enough), events in zip(_LEVELS.items(), table, strict=False):
        kind, prefix = (perf_event.HARDWARE, hybrid) if events is _GENERIC else (device.kind, 0)
        results = {name: _counts(count, kind, prefix | config) for name, config in events.items()}
        counted += filter(results.get, results)
        if not enough(list(results.values())):
            break
        reached = level
    if reached == "none":
        message = "the kernel lists a PMU, but it does not count cycles and instructions"
        return Pmu(level="none", reason="NothingCounted", message=message, events=counted or None)
    return Pmu(level=reached, events=counted)


def _failure(tree: files.Tree, error: OSError) -> Pmu:
    if error.errno not in (errno.EPERM, errno.EACCES):
        return Pmu(level="unknown", reason="ProbeFailed", message=f"cannot count events: {error.strerror}")
    paranoia = tree.number("proc/sys/kernel/perf_event_paranoid") or 0
    if paranoia > 2:
        cause, value = f"perf_event_paranoid is {paranoia}", "sysAdmin"
    else:
        cause, value = error.strerror or "", "perfmon, or to sysAdmin if it is that already"
    message = f"perf_event_open was refused ({cause}): set the Helm value agent.pmuProbe.privilege to {value}"
    return Pmu(level="unknown", reason="Refused", message=message)


def listed_pmu(tree: files.Tree) -> Pmu:
    """What can be said without counting."""
    if not tree.names(_DEVICES):
        return Pmu(level="unknown", reason="NoEventSources", message=f"/{_DEVICES} is missing")
    if not _core_devices(tree):
        return Pmu(level="none", reason="NoCorePmu", message="the kernel lists no PMU for the CPU's cores")
    return Pmu(level="unknown", reason="NotProbed", message="a PMU is listed, but no probe could run on its CPUs")


def probe_pmu(tree: files.Tree, info: CpuInfo, count: Counter = perf_event.count) -> Pmu:
    if (device := _usable_device(tree)) is None:
        return listed_pmu(tree)
    try:
        with pinned(device.cpu):
            return _climb(count, device, _event_table(info))
    except OSError as error:
        return _failure(tree, error)


def saved_pmu(path: Path, boot_id: str | None) -> Pmu | None:
    """The init container's result, if it is from this boot."""
    try:
        saved = _SavedPmu.model_validate_json(files.read(str(path)) or "")
    except ValidationError:
        saved = None
    if saved and saved.boot_id == boot_id:
        return saved.pmu
    log.info("%s holds no PMU result from this boot, so the agent probes by itself", path)
    return None


def main() -> None:
    """Never fails: a node whose PMU level is unknown still needs its agent."""
    if len(sys.argv) != 2:
        print("usage: python -m nodecpu_agent.pmu FILE", file=sys.stderr)
        return
    tree = files.Tree()
    result = _SavedPmu(boot_id=tree.boot_id(), pmu=probe_pmu(tree, read_cpuinfo(tree))).model_dump_json(
        exclude_none=True
    )
    print(result)
    try:
        Path(sys.argv[1]).write_text(result)
    except OSError as error:
        print(f"error: cannot save the result: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
