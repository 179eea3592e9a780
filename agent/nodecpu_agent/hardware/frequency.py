"""Reads what the kernel says about clock rates. The momentary clock is never among it."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from nodecpu_agent import files
from nodecpu_agent.hardware.topology import CPUS, Cpus
from nodecpu_core.profile import Frequency

_PLAUSIBLE_MHZ = range(100, 10_001)


class BaseClock(NamedTuple):
    mhz: int
    source: Literal["Cpufreq", "CPPC", "ModelName"]


def _plausible(mhz: float) -> int | None:
    return round(mhz) if round(mhz) in _PLAUSIBLE_MHZ else None


def _per_cpu(tree: files.Tree, cpus: Cpus, name: str, units_per_mhz: int = 1000) -> dict[int, int]:
    found = {cpu: _plausible((tree.number(f"{CPUS}/cpu{cpu}/{name}") or 0) / units_per_mhz) for cpu in cpus}
    return {cpu: mhz for cpu, mhz in found.items() if mhz}


def _setting(tree: files.Tree, cpus: Iterable[int], name: str) -> str | None:
    """A cpufreq setting of the first CPU that has it."""
    return next(filter(None, (tree.line(f"{CPUS}/cpu{cpu}/cpufreq/{name}") for cpu in sorted(cpus))), None)


def reported_max_mhz(tree: files.Tree, cpus: Cpus) -> dict[int, int]:
    """The kernel's hardware limit for each CPU that has one."""
    return _per_cpu(tree, cpus, "cpufreq/cpuinfo_max_freq")


def _top_acpi_state_mhz(tree: files.Tree, cpus: Cpus) -> int | None:
    """acpi-cpufreq's table of states ends at the base clock, and the hardware boosts beyond it."""
    if _setting(tree, cpus, "scaling_driver") != "acpi-cpufreq":
        return None
    states = (_setting(tree, cpus, "scaling_available_frequencies") or "").split()
    return _plausible(max((files.number(state) or 0 for state in states), default=0) / 1000)


def base(tree: files.Tree, cpus: Cpus, brand: str | None) -> BaseClock | None:
    """The rated clock of some cores of one kind."""
    guaranteed = set(_per_cpu(tree, cpus, "cpufreq/base_frequency").values())
    named = re.search(r"@ *([0-9]{1,2}\.[0-9]{1,3}) ?GHz", brand or "")
    named_mhz = _plausible(1000 * float(named[1])) if named else None
    # Speed Select gives some cores more at the cost of the others. Then the name has the part's rating.
    if guaranteed and (len(guaranteed) == 1 or not named_mhz):
        return BaseClock(min(guaranteed), "Cpufreq")
    if nominal := _per_cpu(tree, cpus, "acpi_cppc/nominal_freq", 1):
        return BaseClock(min(nominal.values()), "CPPC")
    if named_mhz:
        return BaseClock(named_mhz, "ModelName")
    if top := _top_acpi_state_mhz(tree, cpus):
        return BaseClock(top - 1 if top % 100 == 1 else top, "Cpufreq")  # Intel marks turbo with one more MHz
    return None


def _boost(tree: files.Tree, cpus: Cpus) -> bool | None:
    if (no_turbo := tree.read(f"{CPUS}/intel_pstate/no_turbo")) in ("0", "1"):
        return no_turbo == "0"
    switches = {tree.read(f"{CPUS}/cpufreq/boost"), _setting(tree, cpus, "boost"), _setting(tree, cpus, "cpb")}
    return "0" not in switches if switches & {"0", "1"} else None


def _policy_cap_mhz(tree: files.Tree, cpus: Cpus, limit_mhz: int) -> int | None:
    caps = _per_cpu(tree, cpus, "cpufreq/scaling_max_freq")
    cap = max(caps.values()) if len(caps) == len(cpus) else limit_mhz
    if cap == _top_acpi_state_mhz(tree, cpus):
        cap = limit_mhz
    if percent := tree.number(f"{CPUS}/intel_pstate/max_perf_pct"):
        cap = min(cap, round(limit_mhz * percent / 100))
    return _plausible(cap) if cap < 0.99 * limit_mhz else None


def saves_power(tree: files.Tree, cpus: Cpus, rates: Frequency) -> bool:
    """Whether the settings may keep even a busy core below its top clock."""
    if rates.driver in ("intel_pstate", "amd-pstate-epp"):
        # Their `powersave` governor follows the load, and this is what holds the clock down.
        preference = _setting(tree, cpus, "energy_performance_preference")
        return preference not in (None, "default", "performance", "balance_performance")
    return rates.governor not in (None, "performance", "schedutil", "ondemand")


def read_frequency(tree: files.Tree, limits_mhz: dict[int, int], online: Cpus, rated: BaseClock | None) -> Frequency:
    limit_mhz = max(limits_mhz.values(), default=None)
    return Frequency(
        reported_max_mhz=limit_mhz,
        base_mhz=rated.mhz if rated else None,
        base_source=rated.source if rated else None,
        driver=_setting(tree, online, "scaling_driver"),
        governor=_setting(tree, online, "scaling_governor"),
        boost=_boost(tree, online),
        policy_cap_mhz=limit_mhz and _policy_cap_mhz(tree, frozenset(limits_mhz), limit_mhz),
    )
