"""A monitor's recent windows, kept as a compressed recording."""

import zlib
from collections import deque
from collections.abc import Sequence

import msgspec

from nodecpu_operator.variance.window import Window

KEPT_WINDOWS = 60
_ENCODER = msgspec.json.Encoder()


class History:
    def __init__(self) -> None:
        self._windows: deque[bytes] = deque(maxlen=KEPT_WINDOWS)

    def add(self, windows: Sequence[Window]) -> None:
        if windows:
            self._windows.append(zlib.compress(_ENCODER.encode_lines(windows), 3))

    def compressed(self) -> list[bytes]:
        """Oldest first. Each decompresses to the JSON Lines of one window."""
        return list(self._windows)
