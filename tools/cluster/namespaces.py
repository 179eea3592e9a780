"""Linux namespaces. They have no names, so they go when their last process does."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.harness.processes import LIBC

MOUNT, CGROUP, UTS, IPC, PID, NET = 0x20000, 0x2000000, 0x4000000, 0x8000000, 0x20000000, 0x40000000


def _checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), f"cannot change namespace: {os.strerror(ctypes.get_errno())}")


def unshare(kinds: int) -> None:
    _checked(LIBC.unshare(kinds))


@contextmanager
def own_network() -> Iterator[None]:
    """Put this thread, and whatever it starts, in an empty network with no way out."""
    with Path("/proc/thread-self/ns/net").open() as original:
        unshare(NET)
        try:
            yield
        finally:
            _checked(LIBC.setns(original.fileno(), NET))
