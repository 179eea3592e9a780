import json

import pytest

from tools.harness.installation import last_words
from tools.harness.waiting import eventually


@pytest.mark.parametrize(
    ("flags", "env", "said"),
    [
        (["--namespace=n"], {}, "no kubeconfig: set KUBECONFIG"),
        (["--namespace=n"], {"KUBECONFIG": "/nowhere"}, "cannot use the kubeconfig /nowhere"),
        ([], {}, "--namespace (or NODECPU_NAMESPACE)"),
        ([], {"NODECPU_NAMESPACE": "n", "NODECPU_LISTEN": "8080"}, "expected HOST:PORT"),
        (["--namespace=n", "--prometheus-url=prometheus:9090"], {}, "--prometheus-url"),
    ],
)
def test_bad_settings_end_it_with_one_line(flags, env, said):
    assert said in last_words("operator", *flags, **env)


def test_a_missing_crd_ends_it_with_one_line(cluster, proxy):
    proxy.fault = lambda request: 404 if request.path.endswith("/processingtimemonitors") else None
    line = last_words(
        "operator", "--namespace=n", "--listen=127.0.0.1:0", KUBECONFIG=str(cluster.operator_kubeconfig(proxy.url))
    )
    assert "no processingtimemonitors.nodecpu.dev CRD" in line


def test_a_busy_port_ends_it_with_one_line(cluster, proxy):
    line = last_words(
        "operator", "--namespace=n", f"--listen=127.0.0.1:{proxy.port}", KUBECONFIG=str(cluster.operator_kubeconfig())
    )
    assert "cannot listen on" in line


def test_it_waits_alive_but_unready_for_the_api_server_and_logs_json(cluster, proxy):
    proxy.fail_with(500)
    operator = cluster.start_operator("--log-format=json", server=proxy.url, wait=False)
    eventually(lambda: operator.get("/healthz").ok and operator.log())
    assert operator.get("/readyz").status_code == 503
    proxy.fail_with(None)
    operator.wait_until_ready()
    assert [json.loads(line)["levelname"] for line in operator.log().splitlines()] == ["WARNING", "INFO"]
