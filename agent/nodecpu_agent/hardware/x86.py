"""Names an x86 core design from the CPU's family, model and stepping.

Feature flags are no guide: hypervisors hide some, and a newer CPU has all those of an older one.
"""

import re

from nodecpu_agent.hardware.cpuinfo import CpuInfo

VENDORS = {"GenuineIntel": "Intel", "AuthenticAMD": "AMD", "HygonGenuine": "Hygon"}

_INTEL_FAMILY_6 = {
    "core2": (0x0F, 0x16, 0x17, 0x1D),
    "nehalem": (0x1A, 0x1E, 0x1F, 0x2E),
    "westmere": (0x25, 0x2C, 0x2F),
    "sandybridge": (0x2A, 0x2D),
    "ivybridge": (0x3A, 0x3E),
    "haswell": (0x3C, 0x3F, 0x45, 0x46),
    "broadwell": (0x3D, 0x47, 0x4F, 0x56),
    "skylake": (0x4E, 0x55, 0x5E),
    "kabylake": (0x8E, 0x9E),
    "cometlake": (0xA5, 0xA6),
    "cannonlake": (0x66,),
    "icelake": (0x6A, 0x6C, 0x7D, 0x7E),
    "tigerlake": (0x8C, 0x8D),
    "rocketlake": (0xA7,),
    "alderlake": (0x97, 0x9A),
    "raptorlake": (0xB7, 0xBA, 0xBF),
    "meteorlake": (0xAA, 0xAC),
    "arrowlake": (0xB5, 0xC5, 0xC6),
    "lunarlake": (0xBD,),
    "pantherlake": (0xCC,),
    "sapphirerapids": (0x8F,),
    "emeraldrapids": (0xCF,),
    "graniterapids": (0xAD, 0xAE),
    "sierraforest": (0xAF,),
    "grandridge": (0xB6,),
    "clearwaterforest": (0xDD,),
    "silvermont": (0x37, 0x4A, 0x4D),
    "airmont": (0x4C,),
    "goldmont": (0x5C, 0x5F),
    "goldmont-plus": (0x7A,),
    "tremont": (0x86, 0x96, 0x9C),
    "gracemont": (0xBE,),
    "knightslanding": (0x57,),
    "knightsmill": (0x85,),
}
# Designs that share a model with an older one: the model, then the first and last stepping.
_INTEL_STEPPINGS = {"cascadelake": (0x55, 5, 7), "cooperlake": (0x55, 10, 11), "coffeelake": (0x9E, 10, 13)}
# The family, then each range of models.
_AMD = {
    "k10": (0x10, [(0x00, 0x0F)]),
    "bulldozer": (0x15, [(0x00, 0x01)]),
    "piledriver": (0x15, [(0x02, 0x1F)]),
    "steamroller": (0x15, [(0x30, 0x3F)]),
    "excavator": (0x15, [(0x60, 0x7F)]),
    "zen": (0x17, [(0x00, 0x2F), (0x50, 0x5F)]),
    "zen2": (0x17, [(0x30, 0x4F), (0x60, 0x7F), (0x90, 0x91), (0xA0, 0xAF)]),
    "zen3": (0x19, [(0x00, 0x0F), (0x20, 0x5F)]),
    "zen4": (0x19, [(0x10, 0x1F), (0x60, 0xAF)]),
    "zen5": (0x1A, [(0x00, 0x2F), (0x40, 0x4F), (0x60, 0x7F)]),
    "zen6": (0x1A, [(0x50, 0x5F), (0x80, 0xAF), (0xC0, 0xCF)]),
}

# QEMU's stock models, such as "Intel Xeon Processor (Skylake)", only set a floor for the host beneath.
_STOCK_MODEL = re.compile(
    r"Intel (Xeon|Core|Atom)\b(?!\()|AMD EPYC(-\w+)* Processor|Westmere E56xx|AMD Opteron \S+( class|.* Class)"
    r"|QEMU|Common (32-bit )?KVM|VirtualApple"
)
# One digit of a server part's number is its generation.
_GENERATIONS = {
    r"(?i)(?:Platinum|Gold|Silver|Bronze) \d([1-5])\d\d": [
        {"skylake"},
        {"cascadelake"},
        {"icelake", "cooperlake"},
        {"sapphirerapids"},
        {"emeraldrapids", "sapphirerapids"},
    ],
    r"EPYC [789]\w\w([1-5])": [{"zen"}, {"zen2"}, {"zen3"}, {"zen4"}, {"zen5"}],
}


def _design(vendor: str | None, family: int, model: int, stepping: int | None) -> str | None:
    if vendor == "AuthenticAMD":
        for name, (its_family, ranges) in _AMD.items():
            if family == its_family and any(first <= model <= last for first, last in ranges):
                return name
    if vendor == "GenuineIntel" and family == 6:
        for name, (its_model, first, last) in _INTEL_STEPPINGS.items():
            if model == its_model and (stepping is None or first <= stepping <= last):
                return None if stepping is None else name
        return next((name for name, models in _INTEL_FAMILY_6.items() if model in models), None)
    return None


def _masked(brand: str, design: str) -> bool:
    """Whether a hypervisor shows an older model than the host's, so that guests can move between hosts."""
    for pattern, generations in _GENERATIONS.items():
        if match := re.search(pattern, brand):
            return design not in generations[int(match[1]) - 1]
    return bool(_STOCK_MODEL.match(brand))


def microarchitecture(info: CpuInfo) -> str | None:
    family, model = info.number("cpu family"), info.number("model")
    if family is None or model is None:
        return None
    design = _design(info.line("vendor_id"), family, model, info.number("stepping"))
    if design and "hypervisor" in info.flags and _masked(info.line("model name") or "", design):
        return None
    return design
