"""Clusters with real kubelets, on which the image that `make image` builds is already loaded."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from tools.cluster import kind, local
from tools.harness.client import Client
from tools.harness.processes import run


def chosen() -> str:
    """CLUSTER, or else kind where a Docker engine answers."""
    if name := os.environ.get("CLUSTER"):
        return name
    return "kind" if shutil.which("docker") and not run("docker", "info", check=False).returncode else "local"


@contextmanager
def real_cluster(*, with_first_release: bool = False) -> Iterator[Client]:
    """`with_first_release` loads the image of 0.1.0 too."""
    kinds = {"kind": kind.cluster, "local": local.cluster}
    if (name := chosen()) not in kinds:
        raise SystemExit(f"error: CLUSTER must be kind or local, not {name!r}")
    with kinds[name](with_first_release=with_first_release) as api:
        yield api
