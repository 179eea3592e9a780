"""What cannot work ends the agent with one line."""

import socket

import pytest

from tools.harness.client import NODES
from tools.harness.fault_proxy import FaultProxy
from tools.harness.installation import BIN, last_words
from tools.harness.processes import free_port
from tools.harness.waiting import eventually


@pytest.mark.parametrize(
    ("flags", "env", "complaint"),
    [
        ([], {}, "--node-name (or NODECPU_NODE_NAME): Field required"),
        (["--node-name=a,b=c"], {}, "--node-name"),
        (["--node-name=a"], {}, "no kubeconfig"),
        ([], {"NODECPU_NODE_NAME": "a", "KUBECONFIG": "/absent"}, "cannot use the kubeconfig /absent"),
        (["--node-name=a", "--listen=8080"], {}, "expected HOST:PORT"),
        (["--node-name=a", "--probe-interval=0"], {}, "--probe-interval"),
        (["--node-name=a", "--cgroup-root=/absent"], {}, "/absent is not a directory"),
    ],
)
def test_bad_settings(flags, env, complaint):
    assert complaint in last_words("agent", *flags, **env)


def test_a_port_that_is_taken(plane):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        line = last_words("agent", "--node-name=a", f"--listen={listen}", KUBECONFIG=str(plane.kubeconfig))
    assert line.startswith(f"error: cannot listen on {listen}: Address already in use")


def test_a_missing_crd(cluster, plane):
    with FaultProxy(plane) as proxy:
        proxy.fault = lambda request: None if request.path == NODES else 404
        agent = cluster.start_agent("worker", server=proxy.url, wait=False)
        assert agent.wait(60) == 1
    (line,) = agent.log().splitlines()
    assert "no nodecpuprofiles.nodecpu.dev CRD" in line


def test_an_empty_host_serves_both_ip_versions(cluster, plane):
    if not socket.has_dualstack_ipv6():
        pytest.skip("this machine has no IPv6")
    port = free_port()
    cluster.spawn("agent", [BIN / "nodecpu-agent", "--node-name=a", f"--listen=:{port}"], KUBECONFIG=plane.kubeconfig)
    for host in ("127.0.0.1", "::1"):
        eventually(lambda host=host: socket.create_connection((host, port)).close() is None)
