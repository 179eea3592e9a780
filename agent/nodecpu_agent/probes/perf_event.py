"""Counts one event over a little work, with the perf_event_open system call."""

import ctypes
import errno
import mmap
import os
import struct

HARDWARE, SOFTWARE, RAW = 0, 1, 4

_SYSCALLS = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "loongarch64": 241, "ppc64le": 319, "s390x": 331}
_READ_TIME_RUNNING = 1 << 1
_CLOSE_ON_EXEC = 1 << 3
_BUFFER_BYTES = 16 << 20  # larger than any L2 cache


class _PerfEventAttributes(ctypes.Structure):
    """The first version of `perf_event_attr`, which every kernel takes."""

    _fields_ = (
        ("type", ctypes.c_uint32),
        ("size", ctypes.c_uint32),
        ("config", ctypes.c_uint64),
        ("sampling", ctypes.c_uint64 * 2),
        ("read_format", ctypes.c_uint64),
        ("scheduling", ctypes.c_uint64, 4),
        ("exclude_user", ctypes.c_uint64, 1),
        ("exclude_kernel", ctypes.c_uint64, 1),
        ("exclude_hypervisor", ctypes.c_uint64, 1),
        ("rest", ctypes.c_uint64 * 2),
    )


def _work() -> None:
    with mmap.mmap(-1, _BUFFER_BYTES, flags=mmap.MAP_PRIVATE) as buffer:
        buffer[::64] = b"\1" * (_BUFFER_BYTES // 64)
        buffer[::64].count(0)


def count(kind: int, config: int) -> int:
    """How often the event occurred in this thread's user mode. Raises OSError if it cannot be opened."""
    if (syscall := _SYSCALLS.get(os.uname().machine)) is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    attributes = _PerfEventAttributes(
        type=kind,
        size=ctypes.sizeof(_PerfEventAttributes),
        config=config,
        read_format=_READ_TIME_RUNNING,
        exclude_kernel=1,
        exclude_hypervisor=1,
    )
    this_thread_on_any_cpu_alone = map(ctypes.c_long, (0, -1, -1, _CLOSE_ON_EXEC))
    descriptor = ctypes.CDLL(None, use_errno=True).syscall(
        ctypes.c_long(syscall), ctypes.byref(attributes), *this_thread_on_any_cpu_alone
    )
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    try:
        _work()
        occurrences, running_nanoseconds = struct.unpack("QQ", os.read(descriptor, 16))
    finally:
        os.close(descriptor)
    if not running_nanoseconds:
        raise OSError(errno.EBUSY, "other programs hold every counter")
    return int(occurrences)
