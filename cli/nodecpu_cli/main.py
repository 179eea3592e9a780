"""The table of commands."""

import sys

import typer

from nodecpu_cli.errors import UserError

app = typer.Typer(help="Measure node CPUs, and find out why a workload's replicas differ.", no_args_is_help=True)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
    try:
        app()
    except UserError as error:
        sys.exit(f"error: {error}")
