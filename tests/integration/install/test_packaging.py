"""The distribution, installed as a user would install it, away from the checkout."""

import json
import os
import sys

import pytest

from nodecpu_core import names
from tools.harness import ROOT
from tools.harness.client import NODES
from tools.harness.installation import BIN
from tools.harness.processes import run
from tools.harness.waiting import eventually


@pytest.fixture(params=["wheel", "git"])
def source(request, tmp_path):
    if request.param == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("this is not a git checkout")
        return f"git+{ROOT.as_uri()}"
    run(BIN / "hatchling", "build", "--target=wheel", f"--directory={tmp_path}", cwd=ROOT)
    return next(tmp_path.glob("*.whl"))


def test_inspect_and_both_daemons_work(cluster, api, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    cluster.programs = programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    pins = f"--constraint={ROOT}/requirements/dev.txt"
    run(BIN / "uv", "pip", "install", "--system-certs", f"--python={programs.parent}", pins, source)

    profile = json.loads(run(programs / "nodecpu", "inspect", "-o", "json").stdout)
    daemons = cluster.start_operator(), cluster.start_agent("one")

    assert profile["spec"]["cpu"]["logicalCPUs"] == os.cpu_count()
    assert "why" in run(programs / "kubectl-nodecpu", "--help").stdout
    assert {daemon.command[0] for daemon in daemons} == {str(programs / "python")}
    eventually(lambda: api.labels(f"{NODES}/one")[names.CPU_CLASS])
