"""The leader's work in this process, so that minutes of patience can be cut to seconds."""

import asyncio

import pytest

from nodecpu_core.kube.client import KubeClient
from nodecpu_core.kube.credentials import Credentials
from nodecpu_operator import term, watches
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.settings import Settings
from tools.harness.chart import NAMESPACE
from tools.harness.fault_proxy import HANG
from tools.harness.objects import make_node
from tools.harness.waiting import consistently, eventually


@pytest.fixture
async def leading(cluster, proxy, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.operator_kubeconfig(proxy.url)))
    monkeypatch.setattr(watches, "_WATCH_SECONDS", 1)
    for name, seconds in {"_CHECK_SECONDS": 0.2, "_RESTART_WATCHES_SECONDS": 5, "_STUCK_SECONDS": 1}.items():
        monkeypatch.setattr(term, name, seconds)
    credentials = Credentials()
    kube, fetcher = KubeClient(credentials), Fetcher()
    leading = term.Term(Settings(namespace=NAMESPACE), credentials, kube, fetcher)
    task = asyncio.create_task(leading.run())
    await asyncio.to_thread(eventually, lambda: leading.loaded)
    yield leading
    task.cancel()
    await asyncio.wait([task])
    await kube.aclose()
    await fetcher.aclose()


async def test_dead_watches_fail_liveness_and_start_again_but_an_outage_does_not_fail_it(api, proxy, leading, caplog):
    proxy.fail_with(500)
    await asyncio.to_thread(consistently, lambda: not leading.stuck, 9)

    proxy.fault = lambda request: HANG if "watch" in request.query else None
    await asyncio.to_thread(eventually, lambda: leading.stuck and "starting the watches again" in caplog.text)
    make_node(api, "seen-only-by-a-new-list")
    await asyncio.to_thread(eventually, lambda: leading.sources.nodes.items, 60)

    proxy.fail_with(None)
    await asyncio.to_thread(eventually, lambda: not leading.stuck)
