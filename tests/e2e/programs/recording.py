"""One program's windows over a whole run, and the figures that show what really happened in them."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from tools.harness.client import Object

WINDOW_SECONDS = 2
_WINDOWS_BEFORE_JUDGED = 16  # a new pod's first windows are skipped, and the next ones make its estimate


class Recording:
    def __init__(self) -> None:
        self._rows: dict[tuple[float, str], Object] = {}

    def add(self, text: str) -> None:
        """The operator keeps only its last windows, so a run is stitched from recordings that overlap."""
        for row in map(json.loads, text.splitlines()):
            self._rows[row["time"], row["pod"]] = row

    def between(self, start: float, end: float) -> list[Object]:
        return [row for (time, _), row in sorted(self._rows.items()) if start <= time <= end]

    def save(self, path: Path, start: float, end: float) -> None:
        path.write_text("".join(f"{json.dumps(row)}\n" for row in self.between(start, end)))

    def comparable_times(self, start: float, end: float) -> set[float]:
        """The windows in which settled pods of one revision on both nodes had messages, counters and a probe score."""
        windows_of_pod: Counter[str] = Counter()
        nodes = defaultdict(set)
        for row in self.between(0, end):
            windows_of_pod[row["pod"]] += 1
            complete = row["count"] and all(
                row.get(name) is not None for name in ("cpuSeconds", "waitSeconds", "speed")
            )
            if complete and row["time"] >= start and windows_of_pod[row["pod"]] > _WINDOWS_BEFORE_JUDGED:
                nodes[row["time"], row["revision"]].add(row["node"])
        return {time for (time, _), found in nodes.items() if len(found) > 1}


def ratio(rows: Iterable[Object], above: str, below: str) -> float:
    """One field's total over another's, in the rows that have both."""
    pairs = [(row[above], row[below]) for row in rows if row.get(above) is not None and row.get(below) is not None]
    total = sum(pair[1] for pair in pairs)
    return sum(pair[0] for pair in pairs) / total if total else float("nan")


def slowdown(rows: list[Object], pods: Collection[str]) -> float:
    """How much longer these pods took for a message than the others, by the program's own clock."""
    own, others = ([row for row in rows if (row["pod"] in pods) == chosen] for chosen in (True, False))
    return ratio(own, "sumSeconds", "count") / ratio(others, "sumSeconds", "count") - 1
