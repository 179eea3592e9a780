from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_core import names
from nodecpu_core.selector import LabelSelector
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.runtime.pods import cache as cache_module
from nodecpu_operator.runtime.pods.cache import PodCache
from nodecpu_operator.targets.conditions import pods_left_out
from nodecpu_operator.targets.selection import Selection
from tests.unit.operator.building import pod_body


def body(name, labels=None, node="n", owner="a", namespace="default", phase="Running"):
    owners = [{"kind": "ReplicaSet", "name": owner, "controller": True}] if owner else []
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}, "ownerReferences": owners}
    return pod_body(metadata=metadata, spec={"nodeName": node}, status={"phase": phase})


LABELS = st.dictionaries(st.sampled_from(["app", "my-app", "x/y"]), st.sampled_from(["", "a", "ab"]))
EVENTS = st.tuples(
    st.sampled_from(["MODIFIED", "MODIFIED", "DELETED"]),
    st.sampled_from("pqr"),
    LABELS,
    st.sampled_from("mn"),
    st.sampled_from(["a", "b", ""]),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(EVENTS, max_size=12), LABELS, st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist"]))
async def test_after_any_events_the_indexes_and_a_selection_are_right_and_nothing_leaks(events, equal, operator):
    values = ["a"] if operator.endswith("In") else None
    selector = LabelSelector(
        match_labels=equal, match_expressions=[{"key": "app", "operator": operator, "values": values}]
    )
    cache, selection, truth = PodCache("nodecpu"), Selection(selector, CpuAllowance()), {}
    room = cache._bytes.room_for("default")

    def selected(labels):
        app = labels.get("app")
        test = {"In": app == "a", "NotIn": app != "a", "Exists": app is not None, "DoesNotExist": app is None}
        return test[operator] and all(labels.get(key) == value for key, value in equal.items())

    for event, name, labels, node, owner in events:
        cache.take(event, body(name, labels, node, owner))
        truth[name] = labels, node
        if event == "DELETED":
            del truth[name]
        found = await selection.pods(cache.namespace("default"))
        assert sorted(pod.name for pod in found) == sorted(name for name in truth if selected(truth[name][0]))
        assert {pod.name for pod in cache.on_node("n", "default")} == {name for name in truth if truth[name][1] == "n"}
    cache.begin_list()
    cache.end_list()
    assert (len(cache), cache._by_node, cache._namespaces, cache._bytes.room_for("default")) == (0, {}, {}, room)


def test_a_pod_that_has_ended_is_kept_only_while_it_has_a_flag():
    cache, told = PodCache("nodecpu"), []
    cache.flag_listeners.append(told.append)
    cache.take("ADDED", body("done", phase="Succeeded"))
    cache.take("ADDED", body("flagged", {names.UNEVEN_CPU: "SlowerCpu"}, phase="Succeeded"))
    assert (len(cache), cache.flagged(), list(cache.on_node("n", "default"))) == (1, ["default/flagged"], [])
    cache.take("MODIFIED", body("flagged", phase="Succeeded"))
    assert (len(cache), told) == (0, ["default/flagged"] * 2)


def test_a_pod_with_a_flood_of_labels_costs_little_and_its_namespace_is_told():
    cache = PodCache("nodecpu")
    room = cache._bytes.room_for("other")
    cache.take("ADDED", body("huge", {f"label-{n}": "x" * 60 for n in range(5000)} | {names.UNEVEN_CPU: "SlowerCpu"}))
    assert room - cache._bytes.room_for("other") < 1000 and cache.flagged() == ["default/huge"]
    assert "Pod huge has over 32 KiB" in str(*pods_left_out(cache, "default"))
    assert not pods_left_out(cache, "other")


def test_a_namespace_that_fills_its_share_leaves_room_for_others_and_is_listed_again_once_it_shrinks(monkeypatch):
    monkeypatch.setattr(cache_module, "ALL_BYTES", 100_000)
    cache = PodCache("nodecpu")
    for number in range(300):
        cache.take("ADDED", body(f"p{number}"))
    cache.take("ADDED", body("theirs", namespace="other"))
    assert 100 < len(cache) < 200 and "theirs" in cache.namespace("other").by_name
    assert pods_left_out(cache, "default") and not cache.has_room_for_those_left_out()
    cache.take("MODIFIED", body("p60", {names.UNEVEN_CPU: "SlowerCpu"}))
    assert cache.flagged() == ["default/p60"]
    cache.take("MODIFIED", body("p61", {f"label-{n}": "x" * 60 for n in range(50)}))
    assert "p61" not in cache.namespace("default").by_name
    for number in range(50):
        cache.take("DELETED", body(f"p{number}"))
    assert cache.has_room_for_those_left_out() and not pods_left_out(cache, "default")
