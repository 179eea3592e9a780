"""The agent as the chart runs it: with a service account's files, and no kubeconfig."""

import base64
import re

import pytest
import trustme

from tools.harness.client import PROFILES
from tools.harness.in_pod import MountedAccount
from tools.harness.installation import last_words
from tools.harness.tunnel_proxy import SERVER_BEHIND_PROXY, TunnelProxy
from tools.harness.waiting import eventually

PROFILE = f"{PROFILES}/worker"


@pytest.fixture
def account(cluster, tmp_path):
    cluster.add_node("worker")
    return MountedAccount(cluster, "worker", tmp_path)


def test_the_profile_is_written_without_any_heavy_library(cluster, api, account):
    agent = cluster.start_agent("worker", env=account.environment() | {"PYTHONPROFILEIMPORTTIME": 1})
    assert api.get(PROFILE)["spec"]["speed"]["score"] > 0
    imported = set(re.findall(r"^import time:.*\| +(\w+)", agent.log(), re.MULTILINE))
    assert "pydantic" in imported
    assert not imported & {"kubernetes", "aiohttp", "kopf", "urllib3", "requests", "yaml", "numpy"}


def test_a_rotated_token_is_used_before_the_old_one_is_refused(cluster, api, proxy, account):
    cluster.start_agent("worker", env=account.environment(proxy.url))
    eventually(lambda: [method for _, method, _ in proxy.seen].count("GET") >= 4)
    logins = []
    account.rotate_token()
    proxy.fault = lambda request: logins.append(request.headers["Authorization"])
    api.delete(PROFILE)
    eventually(lambda: api.find(PROFILE))
    assert set(logins) == {f"Bearer {account.token}"}

    (account.folder / "token").unlink()
    api.delete(PROFILE)
    eventually(lambda: api.find(PROFILE))


def test_an_untrusted_server_is_refused_until_the_ca_file_is_right(cluster, plane, proxy, account):
    trustme.CA().cert_pem.write_to_path(account.folder / "ca.crt")
    agent = cluster.start_agent("worker", env=account.environment(proxy.url), wait=False)
    eventually(lambda: "certificate verify failed" in agent.log(), 60)
    assert proxy.seen == []
    plane.authority.cert_pem.write_to_path(account.folder / "ca.crt")
    agent.wait_until_ready()


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_https_proxy_carries_calls_and_watches(cluster, api, plane, account, scheme):
    with TunnelProxy(plane, scheme) as tunnel:
        proxies = {"HTTPS_PROXY": tunnel.url("me:p%40ss@"), "NO_PROXY": "other.example,10.0.0.0/8"}
        agent = cluster.start_agent("worker", env=account.environment(SERVER_BEHIND_PROXY) | proxies)
        api.delete(PROFILE)
        eventually(lambda: api.find(PROFILE))
        assert "api_failures_total 0.0" in agent.get("/metrics").text
    assert tunnel.heads[0].startswith("CONNECT kubernetes.default.svc:6443 ")
    assert f"Basic {base64.b64encode(b'me:p@ss').decode()}" in tunnel.heads[0]


def test_a_pod_without_a_token_is_told_so(tmp_path):
    address = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": "1"}
    line = last_words("agent", "--node-name=a", f"--service-account-dir={tmp_path}", **address)
    assert f"cannot read {tmp_path}/token: No such file" in line
