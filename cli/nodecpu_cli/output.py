"""Where and how commands print."""

import json
import sys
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


def console(*, stderr: bool = False) -> Console:
    """A console that takes users' text as text, and in a pipe neither colours nor wraps."""
    piped = not (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=10_000 if piped else None)


def print_data(data: object, output: Format) -> bool:
    """Print `data` if the format is one for programs, and say whether it was."""
    if output is Format.JSON:
        print(json.dumps(data, indent=2))
    elif output is Format.YAML:
        print(yaml.dump(data, Dumper=yaml.CSafeDumper, sort_keys=False), end="")
    return output in (Format.JSON, Format.YAML)
