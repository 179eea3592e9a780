"""A token goes only to the server that it is for."""

import contextlib
import json

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from nodecpu_core.access import daemon_access
from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_core.kube.credentials import Credentials


def write_kubeconfig(path, server, **user):
    content = {
        "clusters": [{"name": "c", "cluster": {"server": str(server.make_url(""))}}],
        "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    }
    path.write_text(json.dumps(content))


def noting(tokens, **reply):
    async def handle(request):
        tokens.append(request.headers.get("Authorization"))
        return web.Response(text="{}", **reply)

    return RawTestServer(handle)


async def test_not_after_a_redirect_to_another_port_and_without_its_files_newline(tmp_path, monkeypatch):
    own, other = [], []
    async with (
        noting(other) as elsewhere,
        noting(own, status=302, headers={"Location": str(elsewhere.make_url("/"))}) as server,
    ):
        (tmp_path / "token").write_text("secret\n")
        write_kubeconfig(tmp_path / "config", server, tokenFile=str(tmp_path / "token"))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
        async with contextlib.aclosing(KubeClient(Credentials())) as kube:
            await kube.get("/api", dict)
    assert (own, other) == (["Bearer secret"], [None])


async def test_not_when_the_kubeconfig_has_been_switched_to_another_cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon_access, "_RELOAD_EVERY_SECONDS", 0)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    seen = []
    async with noting(seen, status=401) as first, noting([]) as second:
        write_kubeconfig(tmp_path / "config", first, token="first")
        async with contextlib.aclosing(KubeClient(Credentials())) as kube:
            for server, token in [(second, "second"), (first, "rotated"), (first, "rotated")]:
                write_kubeconfig(tmp_path / "config", server, token=token)
                with contextlib.suppress(ApiError):
                    await kube.get("/api", dict)
    assert seen == ["Bearer first", "Bearer first", "Bearer rotated"]
