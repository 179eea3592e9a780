"""A monitor's recent windows, kept as a compressed recording."""

import zlib
from collections import deque
from collections.abc import Sequence

import msgspec

from nodecpu_core.window import Window

KEPT_WINDOWS = 60
# Successive windows repeat their names, so together they compress to half the size.
_BLOCK_WINDOWS = 10
_ENCODER = msgspec.json.Encoder()


class History:
    def __init__(self) -> None:
        self._blocks: deque[bytes] = deque(maxlen=KEPT_WINDOWS // _BLOCK_WINDOWS)
        self._latest: list[bytes] = []

    def add(self, windows: Sequence[Window]) -> None:
        if windows:
            self._latest.append(zlib.compress(_ENCODER.encode_lines(windows), 3))
        if len(self._latest) == _BLOCK_WINDOWS:
            self._blocks.append(zlib.compress(b"".join(map(zlib.decompress, self._latest))))
            self._latest.clear()

    def compressed(self) -> list[bytes]:
        """Oldest first. Each decompresses to whole JSON Lines."""
        return [*self._blocks, *self._latest]
