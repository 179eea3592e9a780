"""The pauses between failed calls."""

import logging
import random

from nodecpu_agent.writer.light_client import CallError

log = logging.getLogger(__name__)

_MAX_PAUSE_SECONDS = 16


class RetryPacer:
    """Spaces out one loop's tries, and logs an outage once, when it has proved more than a blip."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._failures = 0
        self._logged_status: int | None = None
        self.total_failures = 0

    def pause_seconds(self, error: CallError) -> float:
        self._failures += 1
        self.total_failures += 1
        if self._failures > 1 and error.status != self._logged_status:
            self._logged_status = error.status
            log.warning("cannot %s, and will keep trying: %s", self._task, error)
        # Thousands of agents see the same outage, and must not come back in step.
        longest = min(2 ** min(self._failures, 8), _MAX_PAUSE_SECONDS)
        return error.retry_after_seconds + random.uniform(longest / 4, longest)

    def succeeded(self) -> None:
        if self._logged_status is not None:
            log.info("can %s again", self._task)
        self._failures, self._logged_status = 0, None
