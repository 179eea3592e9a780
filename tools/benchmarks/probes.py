"""How the clock and speed probes hold up beside busy loops and under a CPU limit.

A host's real clock drifts, so each run is set against an idle one made just before it.
"""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tools.harness.pod_cgroups import WRITABLE, pod_cgroups
from tools.harness.processes import Process, run

RUNS = 7
# What a starting agent does.
SURVEY = """
import json, os
from nodecpu_agent.probes.prober import FIRST_SURVEY_SECONDS, Prober
peaks = Prober().survey([os.sched_getaffinity(0)], FIRST_SURVEY_SECONDS)
print(json.dumps([peaks.mhz[0], peaks.score]))
"""


def survey(wrapper: Sequence[object] = ()) -> list[float]:
    return json.loads(run(*wrapper, sys.executable, "-c", SURVEY).stdout)


def beside(commands: list[list[object]]) -> list[float]:
    with ExitStack() as stack:
        log = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "log"
        for command in commands:
            stack.enter_context(Process(command, log))
        return survey()


def main() -> None:
    spin = [sys.executable, "-c", "while True: pass"]
    conditions = {
        "idle again": survey,
        "beside a second agent": lambda: beside([[sys.executable, "-c", SURVEY]]),
        "a busy loop on every CPU": lambda: beside([["taskset", "-c", cpu, *spin] for cpu in os.sched_getaffinity(0)]),
    }
    with ExitStack() as stack:
        if WRITABLE:
            _, limited = stack.enter_context(pod_cgroups()).add_pod(millicores=100)
            conditions["a 100m CPU limit"] = lambda: survey(limited)
        print(f"{'Against idle':<26}{'MHz':>6}{'median':>9}{'worst':>8}{'Score':>8}{'median':>9}{'worst':>8}")
        for name, measure in conditions.items():
            pairs = [(survey(), measure()) for _ in range(RUNS)]
            row = f"{name:<26}"
            for index, width in enumerate((6, 8)):
                gaps = [after[index] / idle[index] - 1 for idle, after in pairs]
                value = statistics.median(after[index] for _, after in pairs)
                row += f"{value:>{width}.0f}{statistics.median(gaps):>+9.1%}{max(gaps, key=abs):>+8.1%}"
            print(row, flush=True)


if __name__ == "__main__":
    main()
