"""`nodecpu replay`: the operator's detector, run over a recording."""

import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from nodecpu_cli.errors import UserError
from nodecpu_cli.output import Format, FormatOption, print_data, printable

if TYPE_CHECKING:
    from nodecpu_operator.variance.recording import Episode, Workload

_BATCH_LINES = 2000
_UNIX_TIMES = 1e9, 1e10  # other times count from the start of the recording


def replay(
    file: Annotated[Path, typer.Argument(help="A recording in JSON Lines, or - for standard input.", allow_dash=True)],
    output: FormatOption = Format.TEXT,
    tolerance_percent: Annotated[float, typer.Option(min=1, max=1000, help="Accept smaller slowdowns than this.")] = 7,
) -> None:
    """Find the slow pods in a recording, as the operator would have."""
    from nodecpu_operator.variance import recording

    piped = str(file) == "-"
    name = "standard input" if piped else str(file)
    try:
        with TextIOWrapper(sys.stdin.buffer if piped else file.open("rb"), "utf-8-sig", "surrogateescape") as lines:
            workloads = recording.replay(_with_progress(lines, 0 if piped else file.stat().st_size), tolerance_percent)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from None
    except recording.RecordingError as error:
        raise UserError(f"{name}, {error}") from None
    if not workloads:
        raise UserError(f"{name} has no windows; save some with `kubectl nodecpu record MONITOR > FILE`")
    findings = [_entry(episode) for workload in workloads for episode in workload.episodes]
    if not print_data({"findings": findings}, output):
        wide = output is Format.WIDE
        print("\n\n".join("\n".join(map(printable, _report(each, wide=wide))) for each in workloads))


def _with_progress(file: TextIO, size: int) -> Iterator[str]:
    """The file's lines. A terminal gets one status line that is rewritten; a log gets a new one now and then."""
    terminal = sys.stderr.isatty()
    due = time.monotonic() + (1 if terminal else 3)
    lines = characters = 0
    try:
        while batch := list(islice(file, _BATCH_LINES)):
            yield from batch
            lines += len(batch)
            characters += sum(map(len, batch))
            if time.monotonic() >= due:
                due = time.monotonic() + (0.2 if terminal else 5)
                share = f" ({min(characters / size, 1):.0%})" if size else ""
                print(f"Replayed {lines:,} lines{share}", end="\r" if terminal else "\n", file=sys.stderr, flush=True)
    finally:
        if terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)


def _entry(episode: "Episode") -> dict[str, object]:
    return {
        "workload": episode.workload,
        "pod": episode.pod,
        "cause": episode.cause,
        "slowdown": round(episode.slowdown, 4),
        "openedAt": episode.opened_at,
        "closedAt": episode.closed_at,
        "evidence": episode.evidence,
    }


def _report(workload: "Workload", *, wide: bool) -> Iterator[str]:
    from nodecpu_operator.variance.detector.evidence import counted, duration

    assessment = workload.detector.assess()
    status = assessment.status
    yield f"{workload.name}: {status.verdict} after {counted(workload.windows, 'window')}"
    yield f"  {status.summary}"
    if status.advice:
        yield f"  {status.advice}"
    for episode in workload.episodes:
        end = "still open" if episode.closed_at is None else f"until {_moment(episode.closed_at)}"
        yield f"  {episode.pod}: {episode.cause} from {_moment(episode.opened_at)}, {end}"
        yield f"    {episode.evidence}"
    for pod in assessment.pods if wide else ():
        gap = "" if pod.slowdown_percent is None else f" ({pod.slowdown_percent:+}%)"
        yield f"  {pod.name} on {pod.node}: {duration(pod.mean_seconds)}{gap}"


def _moment(seconds: float) -> str:
    if _UNIX_TIMES[0] <= seconds < _UNIX_TIMES[1]:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return f"{seconds:.15g} s"
