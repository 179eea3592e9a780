"""The ways in which a kubeconfig and the environment lead to a cluster."""

import asyncio
import base64
import gc
import json
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from aiohttp import web

from nodecpu_core import names
from tools.harness.background_server import BackgroundServer
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, Client
from tools.harness.installation import BIN, labels_of
from tools.harness.objects import make_node, make_pod
from tools.harness.processes import run
from tools.harness.tunnel_proxy import SERVER_BEHIND_PROXY, TunnelProxy


@pytest.fixture
def kubeconfig(plane, tmp_path):
    def write(cluster=(), user=None):
        settings = yaml.safe_load(plane.kubeconfig.read_text())
        settings["clusters"][0]["cluster"] |= dict(cluster)
        settings["users"][0]["user"] = user or settings["users"][0]["user"]
        (tmp_path / "config").write_text(yaml.safe_dump(settings))
        return tmp_path / "config"

    return write


@pytest.fixture
def nodecpu(api):
    make_node(api, "worker")

    def command(*words, **env):
        return run(BIN / "nodecpu", *words, env=api.environment | {"NO_PROXY": "other.example"} | env, check=False)

    return command


def lists_the_node(result):
    assert result.stderr == ""
    return json.loads(result.stdout)["withoutProfile"] == ["worker"]


def test_several_files_are_merged(plane, nodecpu, tmp_path):
    settings = yaml.safe_load(plane.kubeconfig.read_text())
    (tmp_path / "users").write_text(yaml.safe_dump(settings | {"clusters": []}))
    (tmp_path / "clusters").write_text(yaml.safe_dump(settings | {"users": []}))
    assert lists_the_node(nodecpu("nodes", "-ojson", KUBECONFIG=f"{tmp_path}/users:{tmp_path}/clusters"))


def test_an_exec_plugin_gives_the_token(plane, nodecpu, kubeconfig):
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": plane.admin_token}}
    user = {"exec": {"apiVersion": version, "command": "echo", "args": [json.dumps(credential)]}}
    assert lists_the_node(nodecpu("nodes", "-ojson", KUBECONFIG=kubeconfig(user=user)))


def test_lists_are_asked_for_compressed(nodecpu, kubeconfig, proxy):
    encodings = set()
    proxy.fault = lambda request: encodings.add(request.headers["Accept-Encoding"])
    assert lists_the_node(nodecpu("nodes", "-ojson", KUBECONFIG=kubeconfig({"server": proxy.url})))
    assert encodings == {"gzip"}


def test_the_servers_name_is_checked_unless_the_kubeconfig_says_not_to(nodecpu, kubeconfig):
    wrong = {"tls-server-name": "other.example"}
    assert "certificate verify failed" in nodecpu("nodes", KUBECONFIG=kubeconfig(wrong)).stderr
    assert lists_the_node(nodecpu("nodes", "-ojson", KUBECONFIG=kubeconfig(wrong | {"insecure-skip-tls-verify": True})))


def test_proxies_are_chosen_as_by_kubectl(plane, nodecpu, kubeconfig):
    with TunnelProxy(plane) as tunnel:
        assert lists_the_node(nodecpu("nodes", "-ojson", HTTPS_PROXY=tunnel.url()))
        assert tunnel.heads == []
        assert lists_the_node(
            nodecpu("nodes", "-ojson", KUBECONFIG=kubeconfig({"proxy-url": tunnel.url()}), NO_PROXY="*")
        )
        assert tunnel.heads

        remote = {"KUBECONFIG": kubeconfig({"server": SERVER_BEHIND_PROXY}), "HTTPS_PROXY": tunnel.url("me:secret@")}
        assert lists_the_node(nodecpu("nodes", "-ojson", **remote))
        assert f"Basic {base64.b64encode(b'me:secret').decode()}" in tunnel.heads[-1]
        tunnel.status = 407
        (line,) = nodecpu("nodes", **remote).stderr.splitlines()
        assert "the proxy answered 407" in line
        assert "secret" not in line


def test_a_damaged_ca_file_is_one_line(nodecpu, kubeconfig, tmp_path):
    (tmp_path / "ca").write_text("not a certificate")
    (line,) = nodecpu("nodes", KUBECONFIG=kubeconfig({"certificate-authority": f"{tmp_path}/ca"})).stderr.splitlines()
    assert line.startswith("error: cannot use the kubeconfig")


class ForwardingKubelet(BackgroundServer):
    """Speaks the kubelet's side of a port-forward, to an operator that has no reports."""

    def __init__(self, plane):
        self.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.tls.load_cert_chain(plane.certificate_file, plane.key_file)

    async def handle(self, request):
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        for channel in (b"\0", b"\1"):
            await socket.send_bytes(channel + int(request.query["port"]).to_bytes(2, "little"))
        assert (await socket.receive_bytes()).startswith(b"\0POST /v1/reports ")
        body = b'{"reports": {}, "errors": {"worker": "answered through the kubelet"}}'
        await socket.send_bytes(b"\0HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        async for _ in socket:
            pass
        return socket


def test_a_port_forward_takes_the_same_way_as_other_requests(api, plane, nodecpu, kubeconfig):
    make_pod(api, "operator", "worker", namespace=NAMESPACE, labels=labels_of(names.OPERATOR_SELECTOR), port=8080)
    make_pod(api, "consumer", "worker")
    with ForwardingKubelet(plane) as kubelet, TunnelProxy(plane) as tunnel:
        addresses = [{"type": "InternalIP", "address": "127.0.0.1"}]
        status = {"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}}}
        api.patch(f"{NODES}/worker/status", {"status": status})
        assert "answered through the kubelet" in nodecpu("top", HTTPS_PROXY=tunnel.url()).stderr
        assert tunnel.heads == []
        remote = {"KUBECONFIG": kubeconfig({"server": SERVER_BEHIND_PROXY}), "HTTPS_PROXY": tunnel.url("me:secret@")}
        assert "answered through the kubelet" in nodecpu("top", **remote).stderr
        assert all("Proxy-Authorization: Basic" in head for head in tunnel.heads)


def test_the_blocking_client_serves_threads_and_a_running_loop_and_ends_with_its_owner(api, plane):
    wanted = [make_node(api, f"node-{number}")["metadata"]["name"] for number in range(40)]
    before = set(threading.enumerate())
    client = Client(plane.kubeconfig)
    (thread,) = set(threading.enumerate()) - before

    def name_of(node, client=client):
        return client.get(f"{NODES}/{node}")["metadata"]["name"]

    async def from_a_loop(read):
        return read("node-0")

    with ThreadPoolExecutor(40) as pool:
        assert list(pool.map(name_of, wanted)) == wanted
    assert asyncio.run(from_a_loop(name_of)) == "node-0"
    del client, name_of
    gc.collect()
    thread.join(30)
    assert not thread.is_alive()
