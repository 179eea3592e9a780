"""Measures the real clock by timing a chain of additions, each of which waits one cycle for the last."""

import ctypes
import mmap
import os
import struct
import sys
import time

ADDS_PER_LOOP = 256
_LOOPS_PER_BURST = 1000  # about 0.1 ms: most bursts fit between two interrupts


class ClockUnavailable(Exception):
    """The clock cannot be measured here. The text says why."""


def machine_code(machine: str) -> bytes:
    """`f(loops, step)`, which adds up `step` `loops * ADDS_PER_LOOP` times.

    The step is in a register because some cores fold a chain of constants into fewer additions.
    """
    if machine == "x86_64":
        loop = bytes.fromhex("4801f0") * ADDS_PER_LOOP + bytes.fromhex("48ffcf")  # add rax, rsi; ...; dec rdi
        repeat = struct.pack("<2si", bytes.fromhex("0f85"), -len(loop) - 6)  # jnz loop
        return bytes.fromhex("31c0") + loop + repeat + bytes.fromhex("c3")  # xor eax, eax; ...; ret
    if machine == "aarch64":
        words = [
            0xAA1F03E2,  # mov x2, xzr
            *[0x8B010042] * ADDS_PER_LOOP,  # add x2, x2, x1
            0xF1000400,  # subs x0, x0, #1
            0x54000001 | (-(ADDS_PER_LOOP + 1) & 0x7FFFF) << 5,  # b.ne to the first add
            0xAA0203E0,  # mov x0, x2
            0xD65F03C0,  # ret
        ]
        return struct.pack(f"<{len(words)}I", *words)
    raise ClockUnavailable(f"the clock probe has code for x86_64 and aarch64, and this is {machine}")


class ClockProbe:
    def __init__(self) -> None:
        code = machine_code(os.uname().machine if sys.maxsize > 2**32 else "a 32-bit process")
        self._page = mmap.mmap(-1, len(code), flags=mmap.MAP_PRIVATE)
        self._page.write(code)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._page))
        protect = ctypes.CDLL(None, use_errno=True).mprotect
        if protect(ctypes.c_void_p(address), ctypes.c_size_t(len(code)), mmap.PROT_READ | mmap.PROT_EXEC):
            cause = os.strerror(ctypes.get_errno())
            raise ClockUnavailable(f"a security policy refuses the executable memory that the probe needs: {cause}")
        # PYFUNCTYPE keeps the interpreter lock, so that no burst includes a wait to get it back.
        self.add_up = ctypes.PYFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)(address)

    def _best_nanoseconds(self, loops: int, bursts: int) -> int:
        # Wall time can only overstate a burst. A thread's CPU clock can understate one when steal time is deducted.
        now, add_up, times = time.perf_counter_ns, self.add_up, []
        for _ in range(bursts):
            start = now()
            add_up(loops, 1)
            times.append(now() - start)
        return min(times)

    def peak_mhz(self, bursts: int) -> float:
        """The clock of the current CPU during the best of some bursts."""
        call_nanoseconds = self._best_nanoseconds(1, 8)
        nanoseconds = self._best_nanoseconds(1 + _LOOPS_PER_BURST, bursts) - call_nanoseconds
        return 1000 * _LOOPS_PER_BURST * ADDS_PER_LOOP / max(nanoseconds, 1)
