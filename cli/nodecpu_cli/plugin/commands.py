"""The plugin's commands and flags. Each imports its work only when it runs, so that help and completion are quick."""

import atexit
import contextlib
import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodecpu_cli.errors import UserError
from nodecpu_cli.output import Format, FormatOption

if TYPE_CHECKING:
    from nodecpu_cli.plugin.cluster import Cluster


def _cluster(kubeconfig: Path | None, context: str | None, namespace: str | None = None) -> "Cluster":
    gc.disable()  # A command keeps what it reads until it ends, so collecting would only walk that again and again.
    atexit.register(gc.freeze)  # Python collects once more as it exits, even so.
    from nodecpu_cli.plugin.cluster import Cluster

    return Cluster(kubeconfig, context, namespace)


def _complete(ctx: typer.Context, typed: str, paths: dict[str, str]) -> list[str]:
    """`paths` gives the prefix for each collection's names."""
    found: list[str] = []
    with contextlib.suppress(UserError):
        cluster = _cluster(ctx.params.get("kubeconfig"), ctx.params.get("context"), ctx.params.get("namespace"))
        for path, prefix in paths.items():
            found += (prefix + meta.name for meta in cluster.names(path.format(cluster.namespace)))
    return [name for name in found if name.startswith(typed)]


def _namespaces(ctx: typer.Context, incomplete: str) -> list[str]:
    return _complete(ctx, incomplete, {"/api/v1/namespaces": ""})


def _workloads(ctx: typer.Context, incomplete: str) -> list[str]:
    kinds = ("deployment", "statefulset", "daemonset")
    return _complete(ctx, incomplete, {f"/apis/apps/v1/namespaces/{{}}/{kind}s": f"{kind}/" for kind in kinds})


def _monitors(ctx: typer.Context, incomplete: str) -> list[str]:
    from nodecpu_core.api_paths import monitors_in

    return _complete(ctx, incomplete, {monitors_in("{}"): ""})


Kubeconfig = Annotated[Path | None, typer.Option(help="The kubeconfig file to use.")]
Context = Annotated[str | None, typer.Option(help="The kubeconfig context to use.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="By default, the context's.", autocompletion=_namespaces)
]
Selector = Annotated[str, typer.Option("--selector", "-l", help="A label query, such as app=consumer.")]
Operator = Annotated[
    str | None,
    typer.Option(envvar="NODECPU_OPERATOR", help="The operator's namespace, or its URL if it runs outside a pod."),
]


def nodes(
    selector: Selector = "", output: FormatOption = Format.TEXT, kubeconfig: Kubeconfig = None, context: Context = None
) -> None:
    """Show the fleet by CPU class and PMU level, and point out odd nodes."""
    cluster = _cluster(kubeconfig, context)
    from nodecpu_cli.plugin.nodes import show_nodes

    show_nodes(cluster, selector, output)


def top(
    target: Annotated[
        str | None, typer.Argument(help="A pod, or a workload as in deployment/NAME.", autocompletion=_workloads)
    ] = None,
    namespace: Namespace = None,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="Show every namespace.")] = False,
    selector: Selector = "",
    output: FormatOption = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    operator: Operator = None,
) -> None:
    """Show each pod's CPU use, and how much of its time it is throttled or waiting."""
    if target and all_namespaces:
        raise UserError(f"{target} is in one namespace: use -n in place of -A")
    cluster = _cluster(kubeconfig, context, namespace)
    from nodecpu_cli.plugin.top import show_top

    show_top(cluster, operator, target, selector, output, all_namespaces=all_namespaces)


def why(
    workload: Annotated[
        list[str], typer.Argument(metavar="TYPE/NAME", help="The workload.", autocompletion=_workloads)
    ],
    namespace: Namespace = None,
    require: Annotated[bool, typer.Option("--require", help="Make the fix a required affinity.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with charts.")] = None,
    monitor: Annotated[
        str | None, typer.Option(help="The monitor to use, if several select its pods.", autocompletion=_monitors)
    ] = None,
    output: FormatOption = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    operator: Operator = None,
) -> None:
    """Explain why a workload's replicas take different times, and print a fix."""
    cluster = _cluster(kubeconfig, context, namespace)
    from nodecpu_cli.plugin.why.command import show_why

    show_why(cluster, operator, "/".join(workload), monitor, output, html, require=require)


def record(
    monitor: Annotated[str, typer.Argument(help="A ProcessingTimeMonitor's name.", autocompletion=_monitors)],
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    operator: Operator = None,
) -> None:
    """Print a monitor's recent windows as a recording, for `nodecpu replay` or a bug report."""
    cluster = _cluster(kubeconfig, context, namespace)
    from nodecpu_cli.plugin.operator_link import OperatorLink
    from nodecpu_cli.plugin.workloads import named_monitor

    name = named_monitor(cluster, monitor.rpartition("/")[2]).metadata.name
    recording = OperatorLink(cluster, operator).recording(name)
    if not recording:
        raise UserError(f"{name} has no windows yet; `kubectl describe ptm {name}` shows whether it can read its pods")
    sys.stdout.buffer.write(recording)
