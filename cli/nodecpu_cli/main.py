"""The table of commands."""

import os
import re
import sys
from collections.abc import Callable

import typer

from nodecpu_cli.errors import UserError
from nodecpu_cli.inspect import inspect
from nodecpu_cli.plugin.commands import nodes, record, top, why
from nodecpu_cli.replay.command import replay

app = typer.Typer(
    help="Measure node CPUs, and find out why a workload's replicas differ.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
_COMMANDS: dict[str, list[Callable[..., None]]] = {
    "In a cluster": [nodes, top, why, record],
    "Without a cluster": [inspect, replay],
}
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)

_FLAGS_WITH_VALUES = ("-n", "--namespace", "-l", "--selector", "-o", "--output", "--context", "--kubeconfig")


def kubectl_style(arguments: list[str]) -> list[str]:
    """Accept `-o=json`, and flags before the command, as kubectl does."""
    words = [part for word in arguments for part in (word.split("=", 1) if re.match("-[a-z]=", word) else [word])]
    for at, word in enumerate(words):
        if not word.startswith("-") and (at == 0 or words[at - 1] not in _FLAGS_WITH_VALUES):
            return [word, *words[:at], *words[at + 1 :]]
    return words


def main() -> None:
    as_plugin = sys.argv[0].endswith("kubectl-nodecpu")
    try:
        app(kubectl_style(sys.argv[1:]), prog_name="kubectl nodecpu" if as_plugin else "nodecpu")
    except UserError as error:
        sys.exit(f"error: {error}")


def complete_for_kubectl() -> None:
    """`kubectl_complete-nodecpu`, which kubectl runs with the words typed so far."""
    words = sys.argv[1:] or [""]
    os.environ.update(COMP_WORDS=" ".join(["nodecpu", *words]), COMP_CWORD=str(len(words)), _COMPLETE="complete_bash")
    try:
        app([], prog_name="nodecpu", complete_var="_COMPLETE")
    finally:
        print(":4")  # Offer no file names.
