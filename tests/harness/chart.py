"""The Helm chart, rendered."""

import json

import yaml

from tests.harness import CHART
from tests.harness.client import Object
from tests.harness.processes import run
from tests.harness.tools import KUBERNETES_VERSION, tool

NAMESPACE = "nodecpu"


def render_text(*flags: object, values: Object | None = None, helm: str = "helm") -> str:
    target = [f"--namespace={NAMESPACE}", f"--kube-version={KUBERNETES_VERSION}"]
    command = [tool(helm), "template", "nodecpu", CHART, *target, "--values=-", *flags]
    return run(*command, stdin=json.dumps(values or {})).stdout


def render(*flags: object, values: Object | None = None, helm: str = "helm") -> list[Object]:
    return list(filter(None, yaml.safe_load_all(render_text(*flags, values=values, helm=helm))))
