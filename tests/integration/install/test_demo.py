import re
import signal
import sys

import psutil
import pytest

from tools.harness import ROOT
from tools.harness.processes import Process
from tools.harness.tools import tool
from tools.harness.waiting import eventually


@pytest.fixture
def demo(tmp_path):
    tool("valgrind")
    (tmp_path / "tmp").mkdir()
    env = {"PYTHONPATH": ROOT, "TMPDIR": tmp_path / "tmp", "KUBECONFIG": tmp_path / "tmp/users-own"}
    with Process([sys.executable, "-m", "tools.demo"], tmp_path / "demo.log", env) as process:
        yield process
    assert list((tmp_path / "tmp").iterdir()) == []


def test_the_consumers_on_the_slow_node_are_flagged(demo):
    assert demo.wait(400) == 0, demo.log()
    flagged = set(re.findall(r"^(consumer-\w) .* SlowerCpu$", demo.log(), re.MULTILINE))
    assert flagged == {"consumer-c", "consumer-d"}, demo.log()
    assert "deployment/consumer: UnevenNodeCpu" in demo.log()


def test_ctrl_c_leaves_nothing_behind(demo):
    def agents_started():
        demo.require_running()
        children = psutil.Process(demo.pid).children()
        return len(children) >= 6 and children

    children = eventually(agents_started, 120)

    demo.popen.send_signal(signal.SIGINT)

    assert demo.wait() == 130
    assert "Traceback" not in demo.log()
    assert [child for child in children if child.is_running()] == []
