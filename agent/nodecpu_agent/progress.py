"""Liveness: each loop says when it will next be heard from. A failed call to the API server is still progress."""

import time

_GRACE_SECONDS = 120


class Progress:
    def __init__(self) -> None:
        self._deadlines: dict[str, float] = {}

    def expect(self, loop: str, within_seconds: float) -> None:
        self._deadlines[loop] = time.monotonic() + within_seconds + _GRACE_SECONDS

    def stalled(self) -> list[str]:
        return [loop for loop, deadline in self._deadlines.copy().items() if deadline < time.monotonic()]
