"""Reads a recording, and runs each of its workloads through a detector."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import isfinite

import msgspec

from nodecpu_core.verdict import Cause
from nodecpu_core.window import Window
from nodecpu_operator.variance.detector import Detector

GONE_AFTER_WINDOWS = 15


class RecordingError(ValueError):
    """A line that cannot be replayed."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def read_windows(lines: Iterable[str]) -> Iterator[tuple[int, Window]]:
    """Each window with its line number."""
    decode = msgspec.json.Decoder(Window).decode
    for number, line in enumerate(lines, 1):
        try:
            yield number, decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            if line.strip():
                yield number, _read_leniently(number, line)


def _read_leniently(number: int, line: str) -> Window:
    """Python and Prometheus tools write NaN and Infinity, which strict JSON lacks. The detector skips such windows."""
    try:
        line.encode()
        return msgspec.convert(json.loads(line), Window, strict=False)
    except UnicodeError:
        raise RecordingError(number, "not UTF-8 text; unpack the file or save it as UTF-8") from None
    except json.JSONDecodeError as error:
        problem = f"not JSON ({error.msg}: column {error.pos + 1}); each line must be one whole object"
        raise RecordingError(number, problem) from None
    except (ValueError, RecursionError) as error:
        raise RecordingError(number, str(error)) from None


@dataclass(slots=True)
class Episode:
    """One finding, from its opening to its end."""

    workload: str
    pod: str
    cause: Cause
    evidence: str
    opened_at: float
    closed_at: float | None = None
    _slowdown_sum: float = 0.0
    _windows: int = 0

    @property
    def slowdown(self) -> float:
        """The mean while it was open."""
        return self._slowdown_sum / self._windows

    def add(self, slowdown: float) -> None:
        self._slowdown_sum += slowdown
        self._windows += 1


class Workload:
    """Gathers one workload's lines into windows for its detector."""

    def __init__(self, name: str, tolerance_percent: float) -> None:
        self.name = name
        self.detector = Detector(tolerance_percent)
        self.episodes: list[Episode] = []
        self.windows = 0
        self._open: dict[str, Episode] = {}
        self._batch: dict[str, Window] = {}
        self._time = -float("inf")
        self._seen_at: dict[str, int] = {}

    def add(self, number: int, window: Window) -> None:
        known = self._batch.get(window.pod)
        if known is not None and known.time == window.time:
            if known != window:
                raise RecordingError(number, f"pod {window.pod} already has other figures for time {window.time:.15g}")
            return
        if window.time != self._time or known is not None:
            if not isfinite(window.time):
                raise RecordingError(number, f"`time` is {window.time}; it must be a number of seconds")
            # Pods that were read a moment apart are still in one window.
            slack = window.seconds / 2 if 0 < window.seconds < float("inf") else 0
            if window.time < self._time - slack:
                problem = f"time goes back from {self._time:.15g} to {window.time:.15g} in workload {self.name}"
                raise RecordingError(number, f"{problem}; sort each workload's lines by time")
            if window.time > self._time + slack or known is not None:
                self.flush()
                self._time = window.time
        self._batch[window.pod] = window

    def flush(self) -> None:
        """Judge the window that has been gathered."""
        if not (batch := self._batch):
            return
        self._batch = {}
        self.windows += 1
        for change in self.detector.observe(list(batch.values())):
            self._close(change.pod)
            if finding := change.finding:
                episode = Episode(self.name, change.pod, finding.cause, finding.evidence, self._time)
                self.episodes.append(episode)
                self._open[change.pod] = episode
        for pod, episode in self._open.items():
            episode.add(self.detector.findings[pod].slowdown)
        self._seen_at.update(dict.fromkeys(batch, self.windows))
        if len(self._seen_at) > len(batch):
            for pod in [pod for pod, seen in self._seen_at.items() if self.windows - seen >= GONE_AFTER_WINDOWS]:
                del self._seen_at[pod]
                self.detector.forget(pod)
                self._close(pod)

    def _close(self, pod: str) -> None:
        if episode := self._open.pop(pod, None):
            episode.closed_at = self._time


def replay(lines: Iterable[str], tolerance_percent: float = 7) -> list[Workload]:
    """The recording's workloads after their last window, in the order of their first lines."""
    workloads: dict[str, Workload] = {}
    for number, window in read_windows(lines):
        if (workload := workloads.get(window.workload)) is None:
            workload = workloads[window.workload] = Workload(window.workload, tolerance_percent)
        workload.add(number, window)
    for workload in workloads.values():
        workload.flush()
    return list(workloads.values())
