"""Names Arm cores, which give only an implementer's number and a part number."""

import re
from typing import NamedTuple

from nodecpu_agent import files
from nodecpu_agent.hardware.cpuinfo import CpuInfo
from nodecpu_agent.hardware.topology import CPUS, Cpus

# Each implementer's name, then its parts as `number=name`.
_IMPLEMENTERS = {
    0x41: (
        "Arm",
        """b76=ARM1176 c05=Cortex-A5 c07=Cortex-A7 c08=Cortex-A8 c09=Cortex-A9 c0d=Cortex-A17 c0e=Cortex-A17
        c0f=Cortex-A15 d01=Cortex-A32 d02=Cortex-A34 d03=Cortex-A53 d04=Cortex-A35 d05=Cortex-A55 d06=Cortex-A65
        d07=Cortex-A57 d08=Cortex-A72 d09=Cortex-A73 d0a=Cortex-A75 d0b=Cortex-A76 d0d=Cortex-A77 d0e=Cortex-A76AE
        d41=Cortex-A78 d42=Cortex-A78AE d43=Cortex-A65AE d4b=Cortex-A78C d8f=Cortex-A320 d46=Cortex-A510
        d80=Cortex-A520 d88=Cortex-A520AE d47=Cortex-A710 d4d=Cortex-A715 d81=Cortex-A720 d89=Cortex-A720AE
        d87=Cortex-A725 d44=Cortex-X1 d4c=Cortex-X1C d48=Cortex-X2 d4e=Cortex-X3 d82=Cortex-X4 d85=Cortex-X925
        d8a=C1-Nano d8b=C1-Pro d8c=C1-Ultra d90=C1-Premium d4a=Neoverse-E1 d0c=Neoverse-N1 d49=Neoverse-N2
        d8e=Neoverse-N3 d40=Neoverse-V1 d4f=Neoverse-V2 d84=Neoverse-V3 d83=Neoverse-V3AE""",
    ),
    0x42: ("Broadcom", "00f=Brahma-B15 100=Brahma-B53 516=ThunderX2"),
    0x43: (
        "Cavium",
        """0a0=ThunderX 0a1=ThunderX-88XX 0a2=ThunderX-81XX 0a3=ThunderX-83XX 0af=ThunderX2-99xx 0b0=OcteonTX2
        0b1=OcteonTX2-98XX 0b2=OcteonTX2-96XX 0b3=OcteonTX2-95XX 0b8=ThunderX3-T110""",
    ),
    0x46: ("Fujitsu", "001=A64FX 003=MONAKA"),
    0x48: ("HiSilicon", "d01=Kunpeng-920 d02=HIP09"),
    0x4E: ("NVIDIA", "000=Denver 003=Denver-2 004=Carmel 010=Olympus"),
    0x50: ("APM", "000=X-Gene"),
    0x51: (
        "Qualcomm",
        """001=Oryon 201=Kryo 205=Kryo 211=Kryo 800=Kryo-2XX-Gold 801=Kryo-2XX-Silver 802=Kryo-3XX-Gold
        803=Kryo-3XX-Silver 804=Kryo-4XX-Gold 805=Kryo-4XX-Silver c00=Falkor c01=Saphira""",
    ),
    0x53: ("Samsung", "001=Exynos-M1"),
    0x56: ("Marvell", ""),
    0x61: (
        "Apple",
        """022=Icestorm-M1 023=Firestorm-M1 024=Icestorm-M1-Pro 025=Firestorm-M1-Pro 028=Icestorm-M1-Max
        029=Firestorm-M1-Max 032=Blizzard-M2 033=Avalanche-M2 034=Blizzard-M2-Pro 035=Avalanche-M2-Pro
        038=Blizzard-M2-Max 039=Avalanche-M2-Max""",
    ),
    0x6D: ("Microsoft", "d49=Azure-Cobalt-100"),
    0x70: ("Phytium", "660=FTC660 661=FTC661 662=FTC662 663=FTC663 664=FTC664 862=FTC862"),
    0xC0: ("Ampere", "ac3=Ampere-1 ac4=Ampere-1a"),
}


class CorePart(NamedTuple):
    implementer: int
    number: int

    @property
    def vendor(self) -> str | None:
        return _IMPLEMENTERS.get(self.implementer, (None, ""))[0]

    @property
    def design(self) -> str | None:
        match = re.search(rf"\b{self.number:03x}=(\S+)", _IMPLEMENTERS.get(self.implementer, (None, ""))[1])
        return match[1] if match else None

    @property
    def name(self) -> str:
        """A part newer than the table keeps its numbers, which still tell it from every other."""
        return self.design or f"{self.vendor or f'Implementer {self.implementer:#04x}'} part {self.number:#05x}"


def _hexadecimal(text: str | None) -> int | None:
    return int(text, 16) if text and re.fullmatch(r"0x[0-9a-f]{1,16}", text) else None


def _part(tree: files.Tree, cpu: int, fields: dict[str, str]) -> CorePart | None:
    implementer, number = _hexadecimal(fields.get("CPU implementer")), _hexadecimal(fields.get("CPU part"))
    if implementer is not None and number is not None:
        return CorePart(implementer & 0xFF, number & 0xFFF)
    register = _hexadecimal(tree.read(f"{CPUS}/cpu{cpu}/regs/identification/midr_el1"))
    return CorePart(register >> 24 & 0xFF, register >> 4 & 0xFFF) if register else None


def parts(tree: files.Tree, info: CpuInfo, online: Cpus) -> dict[int, CorePart]:
    """Each online CPU's part. Empty on other architectures."""
    if "vendor_id" in info.first:
        return {}
    # Old kernels name the part once, after the last CPU.
    named_once = sum("CPU part" in fields for fields in info.processors.values()) <= 1
    found = {cpu: _part(tree, cpu, info.first if named_once else info.processors.get(cpu, {})) for cpu in online}
    return {cpu: part for cpu, part in found.items() if part}
