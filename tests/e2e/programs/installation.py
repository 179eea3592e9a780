"""Fetches the pinned programs into .cache/, which the pods then mount."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from tools.harness import CACHE
from tools.harness.installation import BIN
from tools.harness.processes import announce, run
from tools.harness.tools import installed_prefix, tool

APPS = CACHE / "programs"


@dataclass(frozen=True)
class Installed:
    environment: dict[str, str]
    """With which a pod finds the programs."""
    folders: list[Path]
    """What a pod must mount, each at its own path."""
    redis: Path


def install() -> Installed:
    announce("Installing the programs")
    node = tool("node").parent
    solr, java = installed_prefix("apache-solr", "10.0.0"), installed_prefix("openjdk", "25.0.2")
    ps = installed_prefix("procps-ng", "4.0.6")  # Solr's start script needs it
    shutil.copytree(Path(__file__).with_name("apps"), APPS, dirs_exist_ok=True)
    # The pods run the image's Python, which need not be this one's version.
    pip = ["pip", "install", "--system-certs", "--python-version=3.11", "--compile-bytecode", "--target=libraries"]
    run(BIN / "uv", *pip, f"--python={BIN}/python", "--no-deps", "--requirement=requirements.txt", cwd=APPS)
    run(tool("npm"), "ci", "--ignore-scripts", cwd=APPS, env=os.environ | {"PATH": f"{node}:{os.environ['PATH']}"})
    environment = {
        "PATH": f"{node}:/usr/bin:/bin:{ps}/bin",
        "PYTHONPATH": f"{APPS}/libraries",
        "PYTHONPYCACHEPREFIX": "",  # the image's own would hide the libraries' bytecode
        "HOME": "/tmp",
        "SOLR": f"{solr}/libexec/apache-solr",
        "SOLR_JAVA_HOME": f"{java}/lib/jvm",
    }
    redis = installed_prefix("redis-server", "8.8.0") / "bin/redis-server"
    return Installed(environment, [APPS, node.parent, solr, java, ps], redis)
