"""The benchmarks' simulator writes its answers by hand, so real parsers check them."""

import gzip
import io
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from nodecpu_core.report import Report
from tools.benchmarks.simulator import OTHER_METRICS, PageWriter, SimulatedAgent, TimedPod
from tools.generators.pods import plan_workload
from tools.harness.simulated_fleet import METRIC


def body_of(answer):
    response = HTTPResponse(SimpleNamespace(makefile=lambda _: io.BytesIO(answer)))
    response.begin()
    return response.read()


def test_a_page_is_the_same_with_and_without_gzip():
    writer, histogram = PageWriter(), TimedPod(1000).histogram(100)
    page = body_of(writer.plain(histogram))
    assert gzip.decompress(body_of(writer.gzip(histogram))) == page == OTHER_METRICS + histogram
    *_, family = text_string_to_metric_families(page.decode())
    values = {sample.name: sample.value for sample in family.samples}
    assert values[f"{METRIC}_bucket"] == values[f"{METRIC}_count"]
    assert values[f"{METRIC}_sum"] / values[f"{METRIC}_count"] == pytest.approx(0.004, rel=0.1)


def test_an_agent_reports_every_pod_unless_some_are_named():
    agent = SimulatedAgent("node", 1000)
    busy, idle = plan_workload("shop", "api", [("node", "127.0.0.1")] * 2, sidecar=True)
    agent.add(busy, busy=True)
    agent.add(idle, busy=False)
    pods = Report.model_validate_json(agent.report(100, [], usage=False)).pods
    assert {uid: pod.cpu_seconds for uid, pod in pods.items()} == {busy.uid: 90, idle.uid: 5}
    assert pods[busy.uid].containers.keys() >= set(busy.container_ids)
    named = Report.model_validate_json(agent.report(100, [idle.uid, "unknown"], usage=True)).pods
    assert list(named) == [idle.uid]
    assert named[idle.uid].usage
