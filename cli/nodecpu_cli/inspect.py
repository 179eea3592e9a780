"""`nodecpu inspect`: one machine's profile, with no cluster."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from nodecpu_cli.errors import UserError
from nodecpu_cli.output import Format, FormatOption, console, print_data

RootOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Read a captured DIR/proc and DIR/sys instead of this machine. Runs no probes."),
]


def inspect(output: FormatOption = Format.TEXT, root: RootOption = None) -> None:
    """Measure this machine's CPU, and print the profile that the agent would publish."""
    from nodecpu_agent import files, pmu
    from nodecpu_agent.hardware.cpuinfo import read_cpuinfo
    from nodecpu_agent.hardware.inventory import NoCpus, read_inventory
    from nodecpu_agent.probes.meter import Meter
    from nodecpu_agent.probes.prober import Prober
    from nodecpu_agent.spec import build_spec
    from nodecpu_cli.inspect_text import describe
    from nodecpu_core.model import Metadata
    from nodecpu_core.profile import NodeCpuProfile

    if root is None and sys.platform != "linux":
        raise UserError("only Linux can be measured: run this on the node, or give --root a capture of one")
    if root and not root.is_dir():
        raise UserError(f"--root {root} is not a directory: give one that holds proc/ and sys/, unpacking any archive")
    tree = files.Tree(root)
    info = read_cpuinfo(tree)
    try:
        inventory = read_inventory(tree, info)
    except NoCpus as error:
        raise UserError(f"{root or '/'}: {error}: --root takes the directory that holds proc/ and sys/") from None
    if root:
        name, spec = root.resolve().name, build_spec(inventory, pmu.listed_pmu(tree), None, None)
    else:
        name, spec = os.uname().nodename, Meter(tree, info, pmu.probe_pmu(tree, info), Prober(), 1).spec
    profile = NodeCpuProfile(metadata=Metadata(name=name.lower() or "captured"), spec=spec)
    if not print_data(profile.wire(), output):
        console().print(describe(profile, info.line("cpu MHz")))
