"""Installing the chart on real kubelets, and reading what it made."""

from pathlib import Path

from nodecpu_core import names
from tools.harness import CHART
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, Client, pods
from tools.harness.tools import tool
from tools.harness.waiting import eventually

RELEASE = ["nodecpu", f"--namespace={NAMESPACE}"]


def apply(api: Client, *flags: str, helm: str = "helm", chart: Path = CHART) -> None:
    """Install or upgrade. The agents probe often, to suit monitors with a 1 s window."""
    values = ["--set=agent.extraArgs={--probe-interval=1}", *flags]
    api.run(tool(helm), "upgrade", "--install", *RELEASE, chart, "--create-namespace", *values)


def install(api: Client, *flags: str, helm: str = "helm", chart: Path = CHART) -> None:
    """Install or upgrade, and wait until it is at work."""
    apply(api, "--wait", "--timeout=100s", *flags, helm=helm, chart=chart)
    wait_for_labels(api)


def uninstall(api: Client, helm: str = "helm") -> None:
    api.run(tool(helm), "uninstall", *RELEASE, "--ignore-not-found", "--timeout=100s")
    wait_for_no_daemons(api)


def is_installed(api: Client) -> bool:
    return not api.run(tool("helm"), "status", *RELEASE, check=False).returncode


def wait_for_no_daemons(api: Client) -> None:
    selector = "app.kubernetes.io/component in (agent, operator)"
    eventually(lambda: not api.items(pods(NAMESPACE), labelSelector=selector), 60, what="the daemons to end")


def labels_by_node(api: Client) -> dict[str, dict[str, str]]:
    return {name: api.labels(f"{NODES}/{name}") for name in (node["metadata"]["name"] for node in api.items(NODES))}


def wait_for_labels(api: Client) -> None:
    def every_node_labelled() -> bool:
        return all(names.CPU_CLASS in labels for labels in labels_by_node(api).values())

    eventually(every_node_labelled, 60, interval=0.5)


def describe(api: Client) -> str:
    """What to look at after a failure."""
    logs = ["logs", f"--namespace={NAMESPACE}", "-lapp.kubernetes.io/name=nodecpu", "--prefix", "--tail=30"]
    commands = [["get", "pods", "-A", "-owide"], ["get", "ptm", "-A", "-oyaml"], logs]
    results = [api.run(tool("kubectl"), *command, check=False) for command in commands]
    return "\n".join(result.stdout + result.stderr for result in results)
