"""Writes the CRDs from the models, and then manifests/ from the chart. `make generate` runs this."""

from pathlib import Path

import yaml

from nodecpu_core.crds import definitions
from tools.harness import CHART, ROOT, chart
from tools.harness.client import Object

MANIFESTS = ROOT / "manifests"


def _text(*objects: Object) -> str:
    return "# Written by `make generate`. Do not edit.\n" + yaml.safe_dump_all(objects, sort_keys=False, width=120)


def _kustomization(*resources: str) -> str:
    return _text({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": [*resources]})


def crd_files() -> dict[Path, str]:
    folders = (CHART / "generated", MANIFESTS / "crds")
    return {
        folder / f"{crd['spec']['names']['plural']}.yaml": _text(crd) for crd in definitions() for folder in folders
    }


def install_files() -> dict[Path, str]:
    labels = {"pod-security.kubernetes.io/enforce": "privileged"}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": chart.NAMESPACE, "labels": labels}}
    objects = [o for o in chart.render("--no-hooks") if o["kind"] != "CustomResourceDefinition"]
    crds = [str(path.relative_to(MANIFESTS)) for path in crd_files() if path.is_relative_to(MANIFESTS)]
    return {
        MANIFESTS / "install.yaml": _text(namespace, *objects),
        MANIFESTS / "kustomization.yaml": _kustomization(*crds, "install.yaml"),
    }


if __name__ == "__main__":
    for files in (crd_files, install_files):
        for path, text in files().items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
