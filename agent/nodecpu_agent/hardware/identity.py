"""Says what the processor is: its architecture, vendor, model and core design."""

import os
import re
from typing import NamedTuple

from nodecpu_agent import files
from nodecpu_agent.hardware import arm, x86
from nodecpu_agent.hardware.cpuinfo import CpuInfo

# The kernel's names that differ from those in the `kubernetes.io/arch` label.
_ARCHITECTURES = {
    "x86_64": "amd64",
    "i686": "386",
    "aarch64": "arm64",
    "armv6l": "arm",
    "armv7l": "arm",
    "armv8l": "arm",
    "loongarch64": "loong64",
}


class CpuIdentity(NamedTuple):
    vendor: str | None
    model: str | None
    microarchitecture: str | None


def architecture(tree: files.Tree, info: CpuInfo) -> str | None:
    if named := (os.uname().machine if tree.live else tree.line("proc/sys/kernel/arch")):
        return _ARCHITECTURES.get(named, named)
    flags = info.flags
    signs = {
        "amd64": "lm" in flags,
        "arm64": "asimd" in flags,
        "arm": "thumb" in flags and info.number("CPU architecture") != 8,
        "s390x": "zarch" in flags,
        "riscv64": info.first.get("isa", "").startswith("rv64"),
        "loong64": "loongarch64" in info.first.get("ISA", ""),
        # Later POWER runs in either byte order, and cpuinfo does not say which.
        "ppc64": bool(re.match(r"POWER[4-7]\b", info.first.get("cpu", ""))),
    }
    return next((name for name, seen in signs.items() if seen), None)


def _arm(parts: list[arm.CorePart]) -> CpuIdentity:
    vendors = {part.vendor for part in parts}
    designs = {part.design for part in parts}
    design = designs.pop() if len(designs) == 1 else None
    model = " + ".join(dict.fromkeys(part.name for part in parts))
    return CpuIdentity(vendors.pop() if len(vendors) == 1 else None, files.line(model), design and design.lower())


def identify(info: CpuInfo, parts: dict[int, arm.CorePart]) -> CpuIdentity:
    if parts:
        return _arm(sorted(set(parts.values())))
    vendor = info.line("vendor_id")
    if vendor == "IBM/S390":
        machine = re.search(r"machine = (\w{4})\b", info.first.get("processor 0", ""))
        return CpuIdentity("IBM", files.line(f"IBM Z {machine[1]}") if machine else None, None)
    # In compatibility mode ("architected") the name is that of an older POWER, which the real one imitates.
    if power := re.match(r"(?i)POWER\d+", model := info.line("cpu") or ""):
        return CpuIdentity("IBM", model, None if "architected" in model else power[0].lower())
    return CpuIdentity(
        vendor and x86.VENDORS.get(vendor, vendor),
        info.line("model name", "Model Name", "cpu model", "uarch", "cpu"),
        x86.microarchitecture(info),
    )
