"""Parses /proc/cpuinfo, whose layout differs on every architecture."""

from dataclasses import dataclass

from nodecpu_agent import files

_PER_CPU = {"physical id", "core id", "CPU implementer", "CPU part"}


@dataclass(frozen=True)
class CpuInfo:
    first: dict[str, str]
    """The first value of each key."""
    processors: dict[int, dict[str, str]]
    """What can differ between CPUs, by CPU number."""

    def line(self, *keys: str) -> str | None:
        """The value of the first of these keys that has one."""
        return next(filter(None, (files.line(self.first.get(key)) for key in keys)), None)

    def number(self, key: str) -> int | None:
        return files.number(self.first.get(key))

    @property
    def flags(self) -> list[str]:
        return (self.first.get("flags") or self.first.get("Features") or self.first.get("features") or "").split()


def read_cpuinfo(tree: files.Tree) -> CpuInfo:
    first: dict[str, str] = {}
    processors: dict[int, dict[str, str]] = {}
    current: dict[str, str] = {}
    for row in (tree.read("proc/cpuinfo") or "").splitlines():
        key, _, value = row.partition(":")
        key, value = key.strip(), value.strip()
        first.setdefault(key, value)
        if key in _PER_CPU:
            current[key] = value
        # s390x puts the number before the colon.
        elif key.startswith("processor") and (cpu := files.number(key[10:] or value)) is not None:
            current = processors.setdefault(cpu, {})
    return CpuInfo(first, processors)
