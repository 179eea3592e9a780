"""Recordings that release 0.1.0 made or could have made. `one-throttled` is from real kubelets."""

import gzip
import re
from pathlib import Path

import pytest

from nodecpu_cli.replay.workloads import replay
from nodecpu_core.analysis.status import Assessment


def replayed(name):
    with gzip.open(Path(__file__).with_name("recordings") / f"{name}.jsonl.gz", "rt") as lines:
        [workload] = replay(lines)
    return workload, Assessment(workload.detector).status()


@pytest.mark.parametrize("name", ["zone-latency", "low-traffic", "ends-idle"])
def test_no_cpu_is_blamed(name):
    workload, status = replayed(name)
    assert "UnevenNodeCpu" not in {verdict for _, verdict in workload.verdicts}
    assert {each.opening.cause for each in workload.episodes} <= {"Unexplained"}
    assert status.preferred_cpu_class is None
    assert "None" not in status.summary


def test_among_pods_that_all_wait_only_the_throttled_one_is_found():
    workload, status = replayed("one-throttled")
    assert [(each.pod[-5:], each.opening.cause) for each in workload.episodes] == [("892mk", "Throttled")]
    assert "slower than 3 peers" in status.slowest_pods[0].evidence


def test_uneven_load_is_named_with_its_ratio_and_not_as_the_limit_that_it_reaches():
    workload, status = replayed("uneven-load")
    assert [(each.pod, each.opening.cause) for each in workload.episodes] == [("api-0", "UnevenLoad")]
    assert status.verdict == "UnevenOther"
    assert float(re.search(r"gets (\S+) times", status.slowest_pods[0].evidence)[1]) == pytest.approx(16, rel=0.05)
    assert "limit" not in status.advice


def test_processes_that_burn_more_cpu_are_to_be_profiled():
    workload, status = replayed("more-cpu-per-message")
    assert status.findings == {"Unexplained": 14}
    assert all("the time goes on the CPU" in each.opening.evidence for each in workload.episodes)
    assert status.advice.startswith("Profile the process")
    assert status.slowest_pods[0].slowdown_percent == pytest.approx(385, rel=0.05)
