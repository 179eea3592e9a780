"""Waiting for things that other processes do."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(check: Callable[[], T], timeout: float = 30, *, interval: float = 0.1, what: str = "") -> T:
    """Return the first true value that `check` gives. A failed assertion, look-up or request means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        failure = None
        try:
            if value := check():
                return value
        except (AssertionError, LookupError, OSError) as error:
            failure = error
        if time.monotonic() > deadline:
            last = repr(failure or value)
            raise AssertionError(f"waited {timeout} s for {what or check.__name__}; last got {last}") from failure
        time.sleep(interval)


def consistently(check: Callable[[], object], seconds: float, *, interval: float = 0.2, what: str = "") -> None:
    """Fail as soon as `check` is false within the next `seconds`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert check(), f"{what or check.__name__} stopped holding"
        time.sleep(interval)
