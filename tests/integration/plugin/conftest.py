import pytest

from tools.harness.installation import BIN
from tools.harness.tools import tool


@pytest.fixture
def plugin(api, monkeypatch):
    """Runs `kubectl nodecpu ...` through the real kubectl."""
    monkeypatch.setenv("PATH", f"{BIN}:{tool('kubectl').parent}", prepend=":")
    return lambda *words, **options: api.run("kubectl", "nodecpu", *words, **options)


@pytest.fixture
def operator(cluster, monkeypatch):
    """Without a kubelet there is no port to forward, so the plugin is told the operator's address."""
    operator = cluster.start_operator()
    monkeypatch.setenv("NODECPU_OPERATOR", operator.url)
    return operator
