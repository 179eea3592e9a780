"""Where and how commands print."""

import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated

import typer
import yaml
from rich.console import Console


class Format(StrEnum):
    TEXT = "text"
    WIDE = "wide"
    JSON = "json"
    YAML = "yaml"


FormatOption = Annotated[Format, typer.Option("--output", "-o", help="Output format.")]


def console() -> Console:
    """A console that takes users' text as text, and in a pipe neither colours nor wraps."""
    piped = not sys.stdout.isatty()
    return Console(markup=False, emoji=False, highlight=False, width=10_000 if piped else None)


def print_data(data: object, output: Format) -> bool:
    """Print `data` if the format is one for programs, and say whether it was."""
    if output is Format.JSON:
        print(json.dumps(data, indent=2))
    elif output is Format.YAML:
        print(yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False), end="")
    return output in (Format.JSON, Format.YAML)


def printable(text: str) -> str:
    """Names come from clusters and bug reports, and must not steer the terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def table(rows: Sequence[Sequence[object]]) -> str:
    """Columns as kubectl prints them, with a dash for what is not known. rich needs seconds for 10,000 rows."""
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def bar(share: float, width: int = 20) -> str:
    return "█" * max(1, round(share * width))


def warn(message: str) -> None:
    print(f"warning: {printable(message)}", file=sys.stderr)


def percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}%"
