"""Reads a recording, and gathers its lines into each workload's windows."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from math import isfinite

import msgspec

from nodecpu_core.window import Window

_REMEMBERED_WINDOWS = 2000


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


class _Batcher:
    """Tells where one of a workload's windows ends and the next begins."""

    def __init__(self) -> None:
        self.batch: dict[str, Window] = {}
        self._time = -float("inf")
        self._stepped_back = False
        self._first_lines: deque[int] = deque(maxlen=_REMEMBERED_WINDOWS)

    def add(self, number: int, window: Window) -> list[Window]:
        """The batch that this line ends, if it ends one."""
        known, ended = self.batch.get(window.pod), []
        if known is not None and known.time == window.time:
            if known != window:
                raise RecordingError(number, f"pod {window.pod} already has other figures for time {window.time:.15g}")
            return []
        if window.time != self._time or known is not None:
            if not isfinite(window.time):
                raise RecordingError(number, f"`time` is {window.time}; it must be a number of seconds")
            # Pods that were read a moment apart are still in one window.
            slack = window.seconds / 2 if 0 < window.seconds < float("inf") else 0
            if known is not None or abs(window.time - self._time) > slack:
                self._check_order(number, window)
                ended, self.batch, self._time = list(self.batch.values()), {}, window.time
        self.batch[window.pod] = window
        return ended

    def _check_order(self, number: int, window: Window) -> None:
        """A clock that is set back takes all pods with it, once, and repeats no line. An unsorted file does not."""
        line, back = hash((window.pod, window.time, window.count, window.sum_seconds)), window.time < self._time
        by_pod = len(self.batch) == 1 and window.pod not in self.batch
        if back and (self._stepped_back or by_pod or line in self._first_lines):
            problem = f"time goes back from {self._time:.15g} to {window.time:.15g} in workload {window.workload}"
            raise RecordingError(number, f"{problem}; sort each workload's lines by time")
        self._stepped_back = back
        self._first_lines.append(line)


def read_batches(lines: Iterable[str]) -> Iterator[list[Window]]:
    """Each is one workload's windows for one time, as the operator gave them to its detector."""
    workloads: dict[str, _Batcher] = {}
    for number, window in read_windows(lines):
        batcher = workloads.get(window.workload) or workloads.setdefault(window.workload, _Batcher())
        if ended := batcher.add(number, window):
            yield ended
    yield from (list(batcher.batch.values()) for batcher in workloads.values())
