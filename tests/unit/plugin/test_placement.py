import msgspec
import pytest

from nodecpu_core import names
from nodecpu_core.placement.affinity import with_affinity
from nodecpu_core.placement.room import PREFERRED, REQUIRED, Node, admits, pods_needed, slots, unchecked_constraints
from nodecpu_core.placement.workload import Workload

OWN = {"matchLabels": {"app": "a"}}
TEST = {"key": names.CPU_CLASS, "operator": "In", "values": ["zen3-3200"]}
ZONE = {"key": "zone", "operator": "In", "values": ["a"]}


def asking(**requests):
    return {"name": "c", "resources": {"requests": requests}}


def workload(kind="deployment", outer=None, **pod_spec):
    template = {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [asking(cpu="1")]} | pod_spec}
    return Workload(kind, "a", "default", {"selector": OWN, "template": template} | (outer or {}))


def node(ready="True", **spec):
    meta = {"name": "n", "uid": "u", "resourceVersion": "1", "labels": {"zone": "a", "mhz": "3000"}}
    allocatable = {"cpu": "7910m", "memory": "8Gi", "pods": "110"}
    status = {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": ready}]}
    return msgspec.convert({"metadata": meta, "spec": spec, "status": status}, Node)


def resident(app, **spec):
    meta = {"namespace": "default", "labels": {"app": app}}
    return {"metadata": meta, "spec": {"containers": [asking(cpu="2")]} | spec}


def apart(key="kubernetes.io/hostname"):
    return {"podAntiAffinity": {REQUIRED: [{"labelSelector": OWN, "topologyKey": key}]}}


@pytest.mark.parametrize(
    ("kind", "strategy", "needed"),
    [
        ("deployment", {}, 7),
        ("deployment", {"rollingUpdate": {"maxSurge": 3}}, 8),
        ("deployment", {"rollingUpdate": {"maxSurge": "100%"}}, 10),
        ("deployment", {"type": "Recreate"}, 5),
        ("statefulset", {}, 5),
    ],
)
def test_surge(kind, strategy, needed):
    assert pods_needed(workload(kind, {"strategy": strategy}), 5) == needed


@pytest.mark.parametrize(
    ("pod_spec", "residents", "fitting"),
    [
        ({}, [resident("a"), resident("other")], 5),
        ({"containers": [asking(cpu="1", memory="3000Mi")]}, [], 2),
        ({"containers": [asking(**{"example.com/gpu": "1"})]}, [], 0),
        ({"containers": [asking()]}, [resident("other")], 109),
        ({"initContainers": [asking(cpu="3")]}, [], 2),
        ({"initContainers": [asking(cpu="1") | {"restartPolicy": "Always"}]}, [], 3),
        ({"affinity": apart()}, [], 1),
        ({"containers": [asking() | {"ports": [{"hostPort": 80}]}]}, [], 1),
        ({}, [resident("other", affinity=apart())], 0),
    ],
)
def test_slots(pod_spec, residents, fitting):
    assert slots(workload(**pod_spec), node(), residents) == fitting


@pytest.mark.parametrize(
    ("pod_spec", "host", "admitted"),
    [
        ({}, node(), True),
        ({}, node("Unknown"), False),
        ({}, node(unschedulable=True), False),
        ({"nodeSelector": {"zone": "b"}}, node(), False),
        ({}, node(taints=[{"key": "k", "effect": "PreferNoSchedule"}]), True),
        ({"tolerations": [{"key": "k", "value": "x"}]}, node(taints=[{"key": "k", "effect": "NoSchedule"}]), False),
        ({"tolerations": [{"operator": "Exists"}]}, node(taints=[{"key": "k", "effect": "NoSchedule"}]), True),
    ],
)
def test_admission(pod_spec, host, admitted):
    assert admits(pod_spec, host) == admitted


@pytest.mark.parametrize(
    ("operator", "admitted"), [("Gt", True), ("Lt", False), ("NotIn", True), ("DoesNotExist", False)]
)
def test_existing_node_affinity(operator, admitted):
    terms = [{"matchExpressions": [{"key": "mhz", "operator": operator, "values": ["900"]}]}]
    assert admits({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}, node()) == admitted


def test_constraints_that_room_cannot_vouch_for():
    assert unchecked_constraints(workload(affinity=apart())) == []
    risky = workload(affinity=apart("zone"), volumes=[{"persistentVolumeClaim": {}}])
    assert unchecked_constraints(risky) == ["pod anti-affinity", "volumes that may be bound to a zone"]


def test_the_fix_keeps_the_workloads_own_terms_and_replaces_an_earlier_fix():
    own = {"weight": 5, "preference": {"matchExpressions": [ZONE]}}
    earlier = with_affinity({PREFERRED: [own]}, TEST | {"values": ["old"]}, require=False)
    assert with_affinity(earlier, TEST, require=False)[PREFERRED] == [
        own,
        {"weight": 100, "preference": {"matchExpressions": [TEST]}},
    ]
    either = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [ZONE]}, {"matchFields": [ZONE]}]}}
    assert with_affinity(either, TEST, require=True)[REQUIRED]["nodeSelectorTerms"] == [
        {"matchExpressions": [ZONE, TEST]},
        {"matchFields": [ZONE], "matchExpressions": [TEST]},
    ]
