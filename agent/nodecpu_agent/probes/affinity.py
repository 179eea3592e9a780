"""Chooses the CPU that a probe runs on. Left alone, the scheduler would always give it the idlest."""

import contextlib
import os
from collections.abc import Iterator


def allowed_cpus() -> set[int]:
    """The CPUs that this process may use now. The kubelet's static CPU policy changes them."""
    # Asks about the main thread: since Linux 6.2, a thread that was once pinned never regains a CPU by itself.
    return os.sched_getaffinity(os.getpid())


@contextlib.contextmanager
def pinned(cpu: int) -> Iterator[None]:
    """Run the calling thread on one CPU, or anywhere if that one was just taken away."""
    before = allowed_cpus()
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, before)
