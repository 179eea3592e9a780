import pytest

from tools.harness.client import ApiError
from tools.harness.objects import make_monitor, make_node, make_profile
from tools.harness.waiting import eventually

METRIC = {"name": "job_seconds", "port": 8080}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"window": "60"}, "must be a duration from 1s to 1h"),
        ({"window": "a minute"}, "must be a duration from 1s to 1h"),
        ({"window": "0s"}, "must be a duration from 1s to 1h"),
        ({"window": "2h"}, "must be a duration from 1s to 1h"),
        ({"window": 60}, "spec.window in body must be of type string"),
        ({"tolerancePercent": 0.07}, "spec.tolerancePercent in body should be greater than or equal to 1"),
        ({"source": "prometheus"}, "supported values: .*Pods.*Prometheus"),
        ({"selector": None}, "spec.selector: Required value"),
        ({"selector": {"matchLabels": {"app": "a,b"}}}, "spec.selector.matchLabels.app"),
        ({"selector": {"matchLabels": {"a,b": "c"}}}, "keys must be label keys"),
        ({"selector": {"matchExpressions": [{"key": "app", "operator": "In"}]}}, "In and NotIn need values"),
        ({"metric": {"name": "job_seconds"}}, "metric.port is required unless source is Prometheus"),
        ({"metric": METRIC | {"name": 'job_seconds{queue="a"}'}}, "put label filters in matchLabels"),
        ({"metric": METRIC | {"port": 70_000}}, "must be a number from 1 to 65535"),
        ({"metric": METRIC | {"port": "host:80"}}, "or the name of a container port"),
        ({"metric": METRIC | {"path": "metrics"}}, "must start with a slash"),
        ({"metric": METRIC | {"matchLabels": {"a-b": "c"}}}, "keys must be label names"),
        ({"metric": METRIC | {"groupBy": ["job kind"]}}, "must be a label name"),
        ({"metric": METRIC | {"podLabel": "hostname"}}, "metric.podLabel needs source: Prometheus"),
    ],
)
def test_an_invalid_monitor_is_refused_with_the_reason(api, spec, message):
    with pytest.raises(ApiError, match=f"422 .*{message}"):
        make_monitor(api, "bad", **spec)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"cpu": {}}, "spec.cpu.logicalCPUs: Required value"),
        ({"frequency": {"maxMHz": 0}}, "spec.frequency.maxMHz in body should be greater than or equal to 1"),
        ({"frequency": {"maxMHz": 2694.5}}, "spec.frequency.maxMHz in body must be of type integer"),
        ({"pmu": {"level": "full"}}, "supported values: .*architectural"),
    ],
)
def test_an_invalid_profile_is_refused_with_the_reason(api, spec, message):
    with pytest.raises(ApiError, match=f"422 .*{message}"):
        make_profile(api, make_node(api, "one"), **spec)


@pytest.mark.parametrize("kind", ["ncp", "ptm"])
def test_kubectl_explains_the_fields(api, kind):
    text = eventually(lambda: api.kubectl("explain", f"{kind}.spec"))
    assert {"ncp": "The boot during which", "ptm": "How often the pods are compared"}[kind] in text
    assert "<no description>" not in text
