"""Reads the kernel's small files. One that is missing, unreadable or odd gives None, never an error."""

import itertools
import os
import re
from collections.abc import Iterable

_MAX_BYTES = 32 << 20  # /proc/cpuinfo of 8,192 CPUs is about 15 MiB
_WHOLE_BELOW_BYTES = 512  # The kernel splits only longer files, so no second read is needed to find the end.
_MAX_CPUS = 16_384
_MAX_TEXT = 256
_NUMBER = re.compile(r"[0-9]{1,20}")
_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")
_MASK = re.compile(r"[0-9a-f]{1,4096}")


def read(path: str) -> str | None:
    # Bare descriptors cost a third of open(), and each sweep of a full node reads hundreds of files.
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        content = bytearray()
        while chunk := os.read(descriptor, 16_384):
            content += chunk
            if len(content) > _MAX_BYTES:
                return None
            if len(content) < _WHOLE_BELOW_BYTES:
                break
        return content.decode(errors="replace").strip(" \t\r\n\0")  # some kernels end a file with NUL
    except OSError:
        return None
    finally:
        os.close(descriptor)


def folders(path: str) -> list[str]:
    """The names of the directories in `path`, without links."""
    try:
        with os.scandir(path) as entries:
            return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def number(text: str | None) -> int | None:
    return int(text) if text and _NUMBER.fullmatch(text) else None


def line(text: str | None) -> str | None:
    """The text, if it is fit to publish as a name."""
    text = (text or "").strip()
    return text if 0 < len(text) <= _MAX_TEXT and text.isprintable() and "\ufffd" not in text else None


def cpu_list(text: str | None) -> frozenset[int] | None:
    """Parse `0-3,8`. The kernel writes the ranges in rising order."""
    cpus: list[int] = []
    for part in (text or "").split(","):
        if not (match := _RANGE.fullmatch(part)):
            return None
        first, last = int(match[1]), int(match[2] or match[1])
        if not (cpus[-1] if cpus else -1) < first <= last < _MAX_CPUS:
            return None
        cpus += range(first, last + 1)
    return frozenset(cpus)


def cpu_mask(text: str | None) -> frozenset[int] | None:
    """Parse `00000000,0000010f`."""
    digits = (text or "").replace(",", "")
    if not _MASK.fullmatch(digits):
        return None
    return frozenset(cpu for cpu, bit in enumerate(f"{int(digits, 16):b}"[::-1]) if bit == "1")


def format_cpu_list(cpus: Iterable[int]) -> str:
    runs = ([cpu for _, cpu in run] for _, run in itertools.groupby(enumerate(sorted(cpus)), lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


class Tree:
    """The `proc` and `sys` of a captured machine, or without a root those of this one."""

    def __init__(self, root: os.PathLike[str] | None = None) -> None:
        self.live = root is None
        self._root = "/" if root is None else os.path.realpath(root).rstrip("/") + "/"

    def _locate(self, path: str) -> str:
        if self.live:
            return self._root + path
        # A link that leads out of a capture would describe this machine instead. The empty path never opens.
        target = os.path.realpath(self._root + path)
        return target if target.startswith(self._root) else ""

    def read(self, path: str) -> str | None:
        return read(self._locate(path))

    def number(self, path: str) -> int | None:
        return number(self.read(path))

    def line(self, path: str) -> str | None:
        return line(self.read(path))

    def names(self, path: str) -> list[str]:
        try:
            return sorted(os.listdir(self._locate(path)))  # noqa: PTH208
        except OSError:
            return []

    def numbered(self, path: str, prefix: str) -> list[int]:
        """The numbers of entries such as `cpu0` and `cpu1`."""
        found = (number(name.removeprefix(prefix)) for name in self.names(path) if name.startswith(prefix))
        return [index for index in found if index is not None]

    def boot_id(self) -> str | None:
        return self.line("proc/sys/kernel/random/boot_id") if self.live else None
