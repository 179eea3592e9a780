"""A kind cluster with two workers."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.cluster import first_release
from tools.cluster.images import FIRST_RELEASE_IMAGE, IMAGE
from tools.harness import ROOT
from tools.harness.client import Client
from tools.harness.processes import announce, run
from tools.harness.tools import tool

_LAYOUT = {
    "apiVersion": "kind.x-k8s.io/v1alpha4",
    "kind": "Cluster",
    "nodes": [{"role": "control-plane"}, {"role": "worker"}, {"role": "worker"}],
}


@contextmanager
def cluster(*, with_first_release: bool = False) -> Iterator[Client]:
    announce("Building the image")
    run("make", "image", "BUILDER=docker", f"IMAGE={IMAGE}", cwd=ROOT)
    older = [FIRST_RELEASE_IMAGE] if with_first_release else []
    if older and run("docker", "image", "inspect", FIRST_RELEASE_IMAGE, check=False).returncode:
        announce("Building the image of 0.1.0 (once)")
        run("make", "image", "BUILDER=docker", f"IMAGE={FIRST_RELEASE_IMAGE}", cwd=first_release.source())
    kind, name = tool("kind"), f"--name=nodecpu-{os.getpid()}"
    with tempfile.TemporaryDirectory(prefix="nodecpu-") as folder:
        kubeconfig = Path(folder, "kubeconfig")
        own = [name, f"--kubeconfig={kubeconfig}"]
        try:
            announce("Starting kind")
            run(kind, "create", "cluster", *own, "--config=-", "--wait=5m", stdin=json.dumps(_LAYOUT))
            run(kind, "load", "docker-image", name, IMAGE, *older)
            yield Client(kubeconfig)
        finally:
            run(kind, "delete", "cluster", *own)
