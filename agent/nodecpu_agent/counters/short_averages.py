"""Keeps the kernel's averages of pressure short.

The kernel averages over the CPUs that a cgroup touched since its pressure was last read. One thread that moves between
two CPUs in that time shows half its waiting. Reading the file often prevents that, even if the text is thrown away.
"""

import os
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress

# At half of this, waiting reads a tenth higher for twice the cost, and brief tasks start to be rounded away.
_INTERVAL_SECONDS = 0.1


def read_often(pressure_files: Iterable[str], seconds: float) -> None:
    """Pass this time. A cgroup that has gone is skipped."""
    with ExitStack() as stack:
        descriptors = []
        for path in pressure_files:
            with suppress(OSError):
                descriptors.append(os.open(path, os.O_RDONLY))
                stack.callback(os.close, descriptors[-1])
        steps = max(1, round(seconds / _INTERVAL_SECONDS)) if descriptors else 1
        for _ in range(steps - 1):
            time.sleep(seconds / steps)
            for descriptor in descriptors:
                with suppress(OSError):
                    os.pread(descriptor, 256, 0)
        time.sleep(seconds / steps)
