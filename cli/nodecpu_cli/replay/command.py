"""The command's arguments, its input and its progress."""

import sys
import time
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Annotated, TextIO

import typer

from nodecpu_cli.errors import UserError
from nodecpu_cli.output import Format, FormatOption, print_data, printable
from nodecpu_core.formats import some

_BATCH_LINES = 2000


def replay(
    file: Annotated[Path, typer.Argument(help="A recording in JSON Lines, or - for standard input.", allow_dash=True)],
    output: FormatOption = Format.TEXT,
    tolerance_percent: Annotated[
        float | None,
        typer.Option(min=1, max=1000, help="Accept smaller slowdowns than this.", show_default="the monitor's, or 7"),
    ] = None,
    explain: Annotated[
        str | None, typer.Option(metavar="POD", help="Show, rule by rule, why this pod was or was not flagged.")
    ] = None,
) -> None:
    """Find the slow pods in a recording, as the operator would have."""
    from nodecpu_cli.replay import report, workloads
    from nodecpu_core.recording import RecordingError

    piped = str(file) == "-"
    name = "standard input" if piped else str(file)
    try:
        with TextIOWrapper(sys.stdin.buffer if piped else file.open("rb"), "utf-8-sig", "surrogateescape") as lines:
            size = 0 if piped else file.stat().st_size
            found = workloads.replay(_with_progress(lines, size), tolerance_percent, explain)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from None
    except RecordingError as error:
        raise UserError(f"{name}, {error}") from None
    if not found:
        raise UserError(f"{name} has no windows; save some with `kubectl nodecpu record MONITOR > FILE`")
    if explain is not None:
        pods = sorted({pod for each in found for pod in each.detector.pods})
        if not (found := [each for each in found if each.explanations]):
            raise UserError(f"{name} has no pod {explain}; at its end it has {some(pods) or 'none'}")
    if output in (Format.JSON, Format.YAML):
        print_data(report.as_data(found), output)
    else:
        reports = (report.as_lines(each, explain, wide=output is Format.WIDE) for each in found)
        print("\n\n".join("\n".join(map(printable, lines)) for lines in reports))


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
