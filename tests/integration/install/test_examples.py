"""Every example manifest, and every YAML block of the manual that Kubernetes or Helm is meant to take."""

import re
import textwrap

import pytest
import yaml

from tools.harness import ROOT, chart
from tools.harness.objects import ensure_namespace

_BLOCK = re.compile(r"^( *)```ya?ml\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
_POD_FIELDS = {"nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"}


def examples():
    for path in sorted(ROOT.glob("manifests/examples/*.yaml")):
        yield pytest.param(path.read_text(), id=path.name)
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for number, (_, text) in enumerate(_BLOCK.findall(path.read_text()), 1):
            yield pytest.param(textwrap.dedent(text), id=f"{path.name}-{number}")


def as_objects(text):
    """Whole objects, a Helm values file (which starts with `# values.yaml`), or some fields of a pod or a monitor."""
    documents = list(filter(None, yaml.safe_load_all(text)))
    first = documents[0]
    if text.startswith("# values.yaml"):
        return [o for o in chart.render(values=first) if "coreos.com" not in o["apiVersion"]]
    if "kind" in first:
        return documents
    fields = first.get("spec", first)
    fields = fields.get("template", {}).get("spec", fields)
    if fields.keys() <= _POD_FIELDS:
        kind, spec = ("v1", "Pod"), {"containers": [{"name": "main", "image": "none"}]} | fields
    else:
        metric = {"name": "job_seconds", "port": 80} | fields.get("metric", {})
        kind, spec = ("nodecpu.dev/v1alpha1", "ProcessingTimeMonitor"), {"selector": {}} | fields | {"metric": metric}
    rest = {"status": first["status"]} if "status" in first else {}
    spec.pop("status", None)
    return [{"apiVersion": kind[0], "kind": kind[1], "metadata": {"name": "example"}, "spec": spec} | rest]


@pytest.mark.parametrize("text", list(examples()))
def test_the_api_server_accepts_it(api, text):
    objects = as_objects(text)
    for each in objects:
        ensure_namespace(api, each["metadata"].get("namespace", "default"))
    flags = ["--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "--filename=-"]

    assert len(api.kubectl("apply", *flags, stdin=yaml.safe_dump_all(objects)).splitlines()) == len(objects)
