import time

from nodecpu_core import names
from tests.integration.operator.reading import class_of, profile_condition
from tools.harness.client import NODES, PROFILES
from tools.harness.installation import OPERATOR_USER
from tools.harness.objects import make_node, make_profile, profile_for
from tools.harness.simulated_fleet import spec_of
from tools.harness.waiting import consistently, eventually

SLOW_LABELS = {
    names.MACHINE_TYPE: "m4.xlarge",
    names.CPU_MODEL: "intel-xeon-e5-2686-v4",
    names.MICROARCHITECTURE: "broadwell",
    names.CPU_CLASS: "broadwell-2700",
    names.MAX_MHZ: "2700",
    names.MEASURED_MHZ: "2700",
    names.BASE_MHZ: "2300",
    names.PMU_LEVEL: "none",
}


def measuring(mhz):
    return spec_of("slow", frequency={"maxMHz": mhz, "measuredMHz": mhz})


def labelled_node(cluster, name="a"):
    node = make_node(cluster.api, name, labels={"team": "blue"})
    make_profile(cluster.api, node, **spec_of("slow"))
    operator = cluster.start_operator()
    eventually(lambda: profile_condition(cluster.api, name) == ("True", "Labeled"))
    return operator


def test_a_real_agents_profile_becomes_labels(cluster, api):
    cluster.start_agent("real")
    cluster.start_operator()
    eventually(lambda: profile_condition(api, "real") == ("True", "Labeled"))
    profile, labels = api.get(f"{PROFILES}/real"), api.labels(f"{NODES}/real")
    assert abs(int(labels[names.MEASURED_MHZ]) - profile["spec"]["frequency"]["measuredMHz"]) <= 50
    assert profile["status"]["cpuClass"] == labels[names.CPU_CLASS]
    assert labels[names.CPU_CLASS] in api.kubectl("get", "nodecpuprofiles")


def test_one_write_each_then_none_for_heartbeats_or_a_restart(cluster, plane, api):
    operator = labelled_node(cluster)
    assert api.labels(f"{NODES}/a") == SLOW_LABELS
    assert [write.resource for write in plane.writes(OPERATOR_USER)] == ["nodes", "nodecpuprofiles/status"]
    plane.forget_requests()
    api.patch(f"{NODES}/a/status", {"status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Beat"}]}})
    assert operator.stop() == 0
    quiet = cluster.start_operator()
    time.sleep(3)
    assert plane.writes(OPERATOR_USER) == []
    assert len(quiet.log().splitlines()) == 1


def test_hand_edits_are_undone_and_other_labels_kept(cluster, api):
    labelled_node(cluster)
    # 2800 is close enough to pass for this node's class, if labels were believed over the operator's own decision.
    edits = {names.CPU_CLASS: None, names.MEASURED_MHZ: "2800", names.PMU_ENHANCED: "true", "nodecpu.dev/mine": "yes"}
    api.patch(f"{NODES}/a", {"metadata": {"labels": edits}})
    eventually(lambda: api.labels(f"{NODES}/a") == SLOW_LABELS | {"nodecpu.dev/mine": "yes"})
    assert api.get(f"{NODES}/a")["metadata"]["labels"]["team"] == "blue"


def test_a_label_goes_with_its_fact(cluster, api):
    labelled_node(cluster)
    api.patch(f"{PROFILES}/a", {"spec": {"pmu": {"level": "unknown"}, "machine": None}})
    kept = {key: value for key, value in SLOW_LABELS.items() if key not in (names.PMU_LEVEL, names.MACHINE_TYPE)}
    eventually(lambda: api.labels(f"{NODES}/a") == kept)


def test_classes_span_a_rounding_edge_and_survive_a_restart(cluster, api):
    for name, mhz in {"a": 2749, "b": 2751}.items():
        make_profile(api, make_node(api, name), **measuring(mhz))
    operator = cluster.start_operator()
    eventually(lambda: class_of(api, "a") == class_of(api, "b") == "broadwell-2700")
    operator.stop()
    api.patch(f"{PROFILES}/a", {"spec": measuring(2820)})
    make_profile(api, make_node(api, "0-first"), **measuring(2760))
    cluster.start_operator()
    eventually(lambda: class_of(api, "0-first"))
    assert {class_of(api, name) for name in ("0-first", "a", "b")} == {"broadwell-2700"}


def test_a_pool_templates_labels_stay_until_there_is_a_measurement(cluster, api):
    template = {names.CPU_CLASS: "broadwell-2800", names.MEASURED_MHZ: "2800"}
    node = make_node(api, "pool", labels=template)
    cluster.start_operator()
    consistently(lambda: api.labels(f"{NODES}/pool") == template, 2)
    make_profile(api, node, **spec_of("slow"))
    eventually(lambda: api.labels(f"{NODES}/pool") == SLOW_LABELS)


def test_a_rebuilt_node_never_gets_the_old_machines_labels(cluster, api):
    labelled_node(cluster)
    api.delete(f"{NODES}/a")
    rebuilt = make_node(api, "a")
    eventually(lambda: profile_condition(api, "a") == ("False", "NodeReplaced"))
    assert api.labels(f"{NODES}/a") == {}
    api.patch(f"{PROFILES}/a", profile_for(rebuilt, **spec_of("fast")))
    eventually(lambda: class_of(api, "a") == "icelake-3500")


def test_after_a_reboot_labels_stay_ten_minutes_and_then_the_measured_ones_go(cluster, api):
    labelled_node(cluster)
    rebooted = api.patch(f"{NODES}/a/status", {"status": {"nodeInfo": {"bootID": "second"}}})
    eventually(lambda: profile_condition(api, "a") == ("False", "Rebooted"))
    assert profile_condition(api, "a", "Rebooted") == ("True", "BootIDChanged")
    assert api.labels(f"{NODES}/a") == SLOW_LABELS

    status = api.get(f"{PROFILES}/a")["status"]
    status["conditions"][0]["lastTransitionTime"] = time.strftime("%FT%TZ", time.gmtime(time.time() - 597))
    api.patch(f"{PROFILES}/a/status", {"status": status})
    eventually(lambda: api.labels(f"{NODES}/a") == {names.MACHINE_TYPE: "m4.xlarge"})
    api.patch(f"{PROFILES}/a", profile_for(rebooted, **spec_of("fast")))
    eventually(lambda: class_of(api, "a") == "icelake-3500")


def test_a_node_that_refuses_its_labels_stops_no_other(cluster, api, proxy):
    proxy.fault = lambda request: 403 if (request.method, request.path) == ("PATCH", f"{NODES}/a") else None
    for name in "ab":
        make_profile(api, make_node(api, name), **spec_of("slow"))
    cluster.start_operator(server=proxy.url)
    eventually(lambda: profile_condition(api, "a") == ("False", "LabelsRefused") and class_of(api, "b"))
    proxy.fail_with(None)
    eventually(lambda: profile_condition(api, "a") == ("True", "Labeled"))
