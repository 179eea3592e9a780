"""A real agent against a real API server, under the chart's rights."""

import json
import os

import pytest

from nodecpu_core import names
from tools.harness.client import NODES, PROFILES
from tools.harness.installation import AGENT_USER, BOOT_ID
from tools.harness.objects import make_profile
from tools.harness.tools import tool
from tools.harness.waiting import consistently, eventually

NODE, PROFILE = f"{NODES}/worker", f"{PROFILES}/worker"


def test_publishes_a_profile_that_its_node_owns(cluster, api):
    agent = cluster.start_agent("worker")
    profile = api.get(PROFILE)
    owner = {"apiVersion": "v1", "kind": "Node", "name": "worker", "uid": api.get(NODE)["metadata"]["uid"]}
    assert profile["metadata"]["ownerReferences"] == [owner]
    spec = profile["spec"]
    assert spec["bootID"] == BOOT_ID
    assert spec["cpu"]["logicalCPUs"] == os.cpu_count()
    assert spec["frequency"]["maxMHz"] >= spec["frequency"]["measuredMHz"] > 100
    assert agent.get("/v1/report").json()["speed"]["benchmark"] == spec["speed"]["benchmark"]
    assert agent.stop() == 0
    assert len(agent.log().splitlines()) == 1


def test_a_deleted_or_edited_profile_is_put_back(cluster, api):
    cluster.start_agent("worker")
    spec = api.get(PROFILE)["spec"]
    for _ in range(3):
        api.delete(PROFILE)
        eventually(lambda: api.get(PROFILE)["spec"] == spec, 20)
    api.patch(
        PROFILE, {"metadata": {"labels": {"team": "a"}}, "spec": {"cpu": {"cores": 999}, "pmu": {"events": ["x"]}}}
    )
    eventually(lambda: api.get(PROFILE)["spec"] == spec, 20)
    assert api.get(PROFILE)["metadata"]["labels"] == {"team": "a"}


def test_a_rebuilt_node_becomes_the_owner(cluster, api):
    agent = cluster.start_agent("worker")
    api.delete(NODE)
    eventually(lambda: "has no Node worker" in agent.log())
    uid = cluster.add_node("worker")["metadata"]["uid"]
    eventually(lambda: api.get(PROFILE)["metadata"]["ownerReferences"][0]["uid"] == uid, 60)


def test_no_profile_is_made_for_a_node_that_has_gone(cluster, api):
    agent = cluster.start_agent("worker")
    api.delete(NODE)
    eventually(lambda: "has no Node worker" in agent.log())
    api.delete(PROFILE)
    consistently(lambda: not api.find(PROFILE), 2)


def test_the_machine_type_follows_a_late_label_and_an_override(cluster, api):
    def shows(kind, source):
        eventually(lambda: api.get(PROFILE)["spec"]["machine"].items() >= {("type", kind), ("typeSource", source)})

    cluster.start_agent("worker")
    api.patch(NODE, {"metadata": {"labels": {names.INSTANCE_TYPE: "m4.4xlarge"}}})
    shows("m4.4xlarge", "NodeLabel")
    api.patch(NODE, {"metadata": {"annotations": {names.MACHINE_TYPE_OVERRIDE: "Rack 7"}}})
    shows("Rack 7", "NodeAnnotation")
    api.patch(NODE, {"metadata": {"annotations": {names.MACHINE_TYPE_OVERRIDE: None}}})
    shows("m4.4xlarge", "NodeLabel")


def test_a_restart_and_status_updates_cause_no_write_and_no_polling(cluster, api, plane):
    agent = cluster.start_agent("worker")
    agent.kill()
    # Figures that no fresh measurement would give, so that only resuming from the profile avoids a write.
    spec = api.get(PROFILE)["spec"]
    api.patch(PROFILE, {"spec": {"speed": {"score": spec["speed"]["score"] * 2}}})
    plane.forget_requests()
    agent.start()
    agent.wait_until_ready()
    for count in range(5):
        api.patch(f"{NODE}/status", {"status": {"images": [{"names": [f"image-{count}"]}]}})
        api.patch(f"{PROFILE}/status", {"status": {"cpuClass": f"class-{count}"}})
    consistently(lambda: not plane.writes(AGENT_USER), 3)
    assert [request.verb for request in plane.requests(AGENT_USER) if request.verb != "watch"] == ["list", "list"]


def test_after_a_reboot_nothing_of_the_old_machine_stays(cluster, api):
    old = {"frequency": {"measuredMHz": 111, "driver": "old"}, "machine": {"type": "old"}, "bootID": "old"}
    make_profile(api, cluster.add_node("worker"), **old)
    cluster.start_agent("worker")
    spec = api.get(PROFILE)["spec"]
    assert spec["bootID"] == BOOT_ID
    assert spec["frequency"]["measuredMHz"] != 111
    assert '"old"' not in json.dumps(spec)


@pytest.mark.parametrize(("boot_id", "believed"), [(BOOT_ID, True), ("another boot", False)], ids=["this", "another"])
def test_the_init_containers_result_is_used_on_its_own_boot(cluster, api, tmp_path, boot_id, believed):
    pmu = {"level": "standard", "events": ["from-the-file"]}
    (tmp_path / "pmu.json").write_text(json.dumps({"bootID": boot_id, "pmu": pmu}))
    cluster.start_agent("worker", f"--pmu-file={tmp_path}/pmu.json")
    assert (api.get(PROFILE)["spec"]["pmu"] == pmu) is believed


def test_an_agent_under_emulation_measures_a_slower_cpu(cluster, api):
    cluster.start_agent("worker")
    cluster.start_agent("slow", wrapper=[tool("valgrind"), "--tool=none", "-q"], wait=False).wait_until_ready(180)
    native, emulated = (api.get(f"{PROFILES}/{node}")["spec"]["speed"] for node in ("worker", "slow"))
    assert emulated["benchmark"] == native["benchmark"]
    assert emulated["score"] < 0.7 * native["score"]
