"""How fast `nodecpu replay` runs, start-up included, and how much memory it takes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from tools.generators.windows import Simulation, change, fleet

SHAPES = ((2, 1), (20, 1), (2000, 1), (20, 5))  # replicas, and kinds of job
SIZES = (40_000, 400_000)


def write_recording(path: Path, replicas: int, kinds: int, lines: int) -> None:
    """Half of the pods are slow, since open findings are the costly case."""
    pods = change(fleet(replicas), fields={"cpu_class": "fast"})
    change(pods[: replicas // 2], slowness=1.3, model="slow", fields={"cpu_class": "slow"})
    if kinds > 1:
        change(pods, mix={f"kind-{i}": (1 / kinds, 2.0**-i) for i in range(kinds)})
    simulation, encoder = Simulation(pods), msgspec.json.Encoder()
    with path.open("wb") as file:
        for _ in range(lines // replicas):
            file.write(encoder.encode_lines(simulation.step()))


def measure(path: Path) -> tuple[float, float]:
    """Wall seconds and peak MiB."""
    start = time.perf_counter()
    command = [Path(sys.executable).with_name("nodecpu"), "replay", path, "-o", "json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"nodecpu replay failed with wait status {status}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    print(f"{'replicas':>8} {'kinds':>6} {'lines':>8} {'seconds':>8} {'lines/s':>8} {'MiB':>5}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "recording.jsonl")
        for replicas, kinds in SHAPES:
            for lines in SIZES:
                write_recording(path, replicas, kinds, lines)
                seconds, mebibytes = measure(path)
                print(f"{replicas:8,} {kinds:6} {lines:8,} {seconds:8.2f} {lines / seconds:8,.0f} {mebibytes:5.0f}")


if __name__ == "__main__":
    main()
