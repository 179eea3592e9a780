"""The Helm chart, rendered."""

import json

import yaml

from tools.harness import CHART
from tools.harness.client import Object
from tools.harness.processes import run
from tools.harness.tools import KUBERNETES_VERSION, tool

NAMESPACE = "nodecpu"


def render_text(*flags: object, values: Object | None = None, helm: str = "helm") -> str:
    target = [f"--namespace={NAMESPACE}", f"--kube-version={KUBERNETES_VERSION}"]
    command = [tool(helm), "template", "nodecpu", CHART, *target, "--values=-", *flags]
    return run(*command, stdin=json.dumps(values or {})).stdout


def render(*flags: object, values: Object | None = None, helm: str = "helm") -> list[Object]:
    return list(filter(None, yaml.safe_load_all(render_text(*flags, values=values, helm=helm))))
