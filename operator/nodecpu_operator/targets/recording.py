"""A monitor's recent windows, kept for `kubectl nodecpu record`.

They are stored field by field, because like figures side by side compress to well under half the size of lines.
"""

import random
import zlib
from collections.abc import Iterator, Sequence

import msgspec

from nodecpu_core.window import Window
from nodecpu_operator.runtime.budget import Budget

KEPT_WINDOWS = 60
_BLOCK_WINDOWS = 10
# Larger windows gain nothing from each other's company, and joining them would take much memory.
_MAX_JOINED_BYTES = 256 * 1024
_encode = msgspec.json.Encoder().encode


class Recording:
    """A block holds one line of JSON for each field and window: first all windows' first field, and so on."""

    def __init__(self, budget: Budget, namespace: str) -> None:
        self._budget = budget
        self._namespace = namespace
        self._blocks: list[tuple[int, bytes]] = []
        self._unjoined = 0
        # Monitors join their windows at different times, which evens out memory and CPU time.
        self._join_at = random.randint(1, _BLOCK_WINDOWS)
        self._counted_bytes = 0

    def add(self, windows: Sequence[Window]) -> None:
        """Touches nothing that is shared, so it may run on a thread."""
        if not windows:
            return
        columns = zip(*map(msgspec.structs.astuple, windows), strict=True)
        block = zlib.compress(b"\n".join(map(_encode, columns)), 1)
        self._blocks.append((1, block))
        self._unjoined = self._unjoined + 1 if len(block) < _MAX_JOINED_BYTES else 0
        if self._unjoined == self._join_at:
            latest = [zlib.decompress(self._blocks.pop()[1]).split(b"\n") for _ in range(self._unjoined)]
            lines = (line for field in zip(*reversed(latest), strict=True) for line in field)
            self._blocks.append((self._unjoined, zlib.compress(b"\n".join(lines))))
            self._unjoined, self._join_at = 0, _BLOCK_WINDOWS

    def trim(self) -> None:
        """Drop the oldest windows that are not needed, or that there is no room for."""
        windows, size = sum(count for count, _ in self._blocks), sum(len(block) for _, block in self._blocks)
        room = self._counted_bytes + self._budget.room_for(self._namespace)
        while self._blocks and (windows - self._blocks[0][0] >= KEPT_WINDOWS or size > room):
            count, block = self._blocks.pop(0)
            windows, size = windows - count, size - len(block)
        self._unjoined = min(self._unjoined, len(self._blocks))
        self._budget.take(self._namespace, size - self._counted_bytes)
        self._counted_bytes = size

    def close(self) -> None:
        self._budget.give_back(self._namespace, self._counted_bytes)

    def json_lines(self) -> Iterator[bytes]:
        """One window at a time, oldest first, as it stands now."""
        return (lines for count, block in list(self._blocks) for lines in _unpacked(count, block))


def _unpacked(count: int, block: bytes) -> Iterator[bytes]:
    lines = zlib.decompress(block).split(b"\n")
    for number in range(count):
        rows = zip(*map(msgspec.json.decode, lines[number::count]), strict=True)
        fields = (dict(zip(Window.__struct_fields__, row, strict=True)) for row in rows)
        yield b"".join([_encode(Window(**each)) + b"\n" for each in fields])
