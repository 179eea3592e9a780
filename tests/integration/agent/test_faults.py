"""The agent lives through whatever the API server does, and its profile is right afterwards."""

import itertools
import time
from pathlib import Path

import pytest
import yaml

from nodecpu_agent.writer import light_client
from nodecpu_core.access.daemon_access import DaemonAccess
from tools.harness.client import PROFILES
from tools.harness.fault_proxy import HANG, FaultProxy
from tools.harness.waiting import consistently, eventually

PROFILE = f"{PROFILES}/worker"


@pytest.fixture
def proxy(plane):
    with FaultProxy(plane) as proxy:
        yield proxy


def serving(agent):
    return all(agent.get(path).ok for path in ("/healthz", "/readyz", "/v1/report"))


@pytest.mark.parametrize("fault", [401, 429, 500, HANG], ids=["401", "429", "500", "hang"])
def test_a_deletion_during_an_outage_is_mended_after_it(cluster, api, proxy, fault):
    agent = cluster.start_agent("worker", server=proxy.url)
    spec = api.get(PROFILE)["spec"]
    proxy.fail_with(fault)
    api.delete(PROFILE)
    consistently(lambda: serving(agent), 3)
    proxy.fail_with(None)
    eventually(lambda: api.get(PROFILE)["spec"] == spec, 60)
    assert len(agent.log().splitlines()) <= 8
    assert "Traceback" not in agent.log()


def test_retry_after_is_honoured_and_an_outage_is_logged_once(cluster, proxy):
    proxy.retry_after_seconds = 3
    proxy.fail_with(429)
    agent = cluster.start_agent("worker", server=proxy.url, wait=False)

    def tries():
        return [at for at, _, path in proxy.seen if path == PROFILES]

    eventually(lambda: len(tries()) >= 3, 60)
    assert all(later - earlier >= 3 for earlier, later in itertools.pairwise(tries()))
    assert agent.log().count("cannot watch nodecpuprofiles") == 1
    assert (agent.get("/healthz").status_code, agent.get("/readyz").status_code) == (200, 503)


def test_a_call_that_is_never_answered_is_given_up(cluster, proxy):
    first_write = []

    def swallow_the_first_write(request):
        if request.method == "POST" and not first_write:
            first_write.append(request)
        return HANG if first_write and request is first_write[0] else None

    proxy.fault = swallow_the_first_write
    cluster.start_agent("worker", server=proxy.url)
    assert [method for _, method, _ in proxy.seen].count("POST") == 2


def test_an_agent_killed_in_mid_write_is_followed_by_one_that_finishes(cluster, api, proxy):
    proxy.fault = lambda request: HANG if request.method == "POST" else None
    agent = cluster.start_agent("worker", server=proxy.url, wait=False)
    eventually(lambda: any(method == "POST" for _, method, _ in proxy.seen), 60)
    agent.kill()
    proxy.fail_with(None)
    agent.start()
    agent.wait_until_ready()
    assert api.get(PROFILE)["spec"]["speed"]["score"] > 0


def test_a_restart_with_compacted_history_hides_no_deletion(cluster, api, plane):
    agent = cluster.start_agent("worker")
    spec = api.get(PROFILE)["spec"]
    agent.pause()
    plane.restart_api_server()
    eventually(lambda: api.delete(PROFILE) or True)
    plane.compact()
    plane.restart_api_server()
    agent.resume()
    eventually(lambda: api.get(PROFILE)["spec"] == spec, 60)
    assert serving(agent)


def test_a_rotated_token_is_picked_up(cluster, api, proxy):
    agent = cluster.start_agent("worker", server=proxy.url)

    old = yaml.safe_load(Path(agent.env["KUBECONFIG"]).read_text())["users"][0]["user"]["token"]
    cluster.agent_kubeconfig("worker", agent.port, proxy.url).replace(agent.env["KUBECONFIG"])
    proxy.fault = lambda request: 401 if old in request.headers["Authorization"] else None
    proxy.drop_watches()
    api.delete(PROFILE)
    eventually(lambda: api.find(PROFILE), 60)


def test_two_agents_on_one_node_do_not_flood_the_server(cluster, api, plane):
    first = cluster.start_agent("worker")
    flags = [*first.command[:-1], "--listen=127.0.0.1:0"]
    pmu = plane.folder / "rival-pmu.json"
    pmu.write_text(f'{{"bootID": "{api.get(PROFILE)["spec"]["bootID"]}", "pmu": {{"level": "enhanced"}}}}')
    rival = cluster.spawn("rival", [*flags, f"--pmu-file={pmu}"], **first.env)
    eventually(lambda: "updated" in rival.log(), 60)
    time.sleep(5)
    assert len(plane.writes()) < 25


def test_a_watch_that_falls_silent_is_ended(api, plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    monkeypatch.setattr(light_client, "SILENCE_SECONDS", 1)
    query = {"resourceVersion": api.get(PROFILES)["metadata"]["resourceVersion"], "timeoutSeconds": 300}
    started = time.monotonic()
    assert list(light_client.LightClient(DaemonAccess()).events(PROFILES, query)) == []
    assert time.monotonic() - started < 60
