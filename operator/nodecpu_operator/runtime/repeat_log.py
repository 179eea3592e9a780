"""Logging for failures that repeat."""

import logging
import time

_REPEAT_SECONDS = 60


class RepeatLog:
    """Logs one kind of failure at most once a minute, so that an outage does not write a line for each object."""

    def __init__(self, logger: logging.Logger) -> None:
        self._logger = logger
        self._quiet_until = 0.0

    def report(self, message: str, *args: object, unexpected: bool = False) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _REPEAT_SECONDS
            self._logger.warning(message, *args, exc_info=unexpected)
