"""The table of commands."""

import sys

import typer

from nodecpu_cli.errors import UserError
from nodecpu_cli.inspect import inspect
from nodecpu_cli.replay import replay

app = typer.Typer(help="Measure node CPUs, and find out why a workload's replicas differ.", no_args_is_help=True)
app.command()(inspect)
app.command()(replay)


def main() -> None:
    try:
        app()
    except UserError as error:
        sys.exit(f"error: {error}")
