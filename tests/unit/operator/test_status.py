from types import SimpleNamespace

import pytest

from nodecpu_core.analysis.wording import Finding
from nodecpu_core.verdict import GroupSummary, MonitorStatus, PodSummary
from nodecpu_operator.conditions import condition
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.variance import publisher, share
from nodecpu_operator.variance.facts import MonitorFacts
from nodecpu_operator.variance.flags import Claim, choose
from nodecpu_operator.variance.problems import Problems
from nodecpu_operator.variance.status import to_store, window_failed

READY = [condition("Ready", True, "Comparing")]
EVEN = MonitorStatus(verdict="Even", spread_percent=3, detectable_percent=10)


class Recorder:
    """A publisher with a clock that the test moves, and a list in place of the API server."""

    def __init__(self, monkeypatch, stored=None):
        self.now, self.written = 0, []
        monkeypatch.setattr(publisher, "time", SimpleNamespace(monotonic=lambda: self.now, time=lambda: self.now))
        status_json = MonitorStatus.model_validate(stored or {}).model_dump_json()
        monitor = MonitorFacts(
            key="d/m", uid="u", version=1, namespace="d", name="m", generation=1, spec_json="", status_json=status_json
        )
        self.publisher = publisher.Publisher(self, monitor)

    async def replace_status(self, path, uid, status):
        self.written.append(status)

    async def wrote(self, at, verdict, judged=True):
        self.now, before = at, len(self.written)
        await self.publisher.publish(verdict, READY, {"a", "b"}, judged=judged)
        return len(self.written) > before


async def test_figures_are_written_only_when_they_moved_and_five_minutes_have_passed(monkeypatch):
    monitor = Recorder(monkeypatch)
    assert await monitor.wrote(0, EVEN)
    assert not await monitor.wrote(299, EVEN.model_copy(update={"spread_percent": 15}))
    assert not await monitor.wrote(9000, EVEN.model_copy(update={"spread_percent": 9, "node_cpu_share_percent": 80}))
    assert await monitor.wrote(9060, EVEN.model_copy(update={"spread_percent": 15}))
    assert await monitor.wrote(9061, MonitorStatus(verdict="UnevenOther", findings={"Throttled": 1}))


@pytest.mark.parametrize(("judged", "verdict"), [(False, MonitorStatus()), (True, EVEN)])
async def test_a_verdict_from_before_a_restart_stands_for_a_while_only(monkeypatch, judged, verdict):
    slower = [GroupSummary(name="old", pods=9, slowdown_percent=25, slower=True)]
    earlier = Recorder(monkeypatch)
    await earlier.wrote(
        0, MonitorStatus(verdict="UnevenNodeCpu", cpu_classes=slower, measured_at="2027-01-01T00:00:00Z")
    )
    restarted = Recorder(monkeypatch, earlier.written[0])
    writes = [window for window in range(1, 50) if await restarted.wrote(window * 60, verdict, judged)]
    assert writes == [40]


@pytest.mark.parametrize(
    "stored", [{}, {"measured_at": "2027-01-01T00:00:00Z", "slowest_pods": [PodSummary(name="gone")]}]
)
async def test_a_stored_verdict_without_a_date_or_about_other_pods_does_not_stand(monkeypatch, stored):
    earlier = Recorder(monkeypatch)
    await earlier.wrote(0, EVEN.model_copy(update=stored))
    assert await Recorder(monkeypatch, earlier.written[0]).wrote(60, MonitorStatus(), judged=False)


async def test_a_window_that_fails_shows_in_a_condition_until_one_succeeds(monkeypatch):
    monitor = Recorder(monkeypatch)
    await monitor.wrote(0, EVEN)
    for _ in range(3):
        await monitor.publisher.report(window_failed(OverflowError()))
    await monitor.wrote(60, EVEN)
    assert [(each["verdict"], each["conditions"][0]["reason"]) for each in monitor.written] == [
        ("Even", reason) for reason in ("Comparing", "WindowFailed", "Comparing")
    ]


@pytest.mark.parametrize(
    ("before", "after", "rewritten"), [(9, 763, True), (763, 9, True), (9, 20, False), (700, 763, False)]
)
def test_a_stored_finding_follows_only_a_large_change(before, after, rewritten):
    stored = Finding.stored("Throttled", None, f"{before}% slower than 3 peers (measured 2027-01-01T00:00:00Z)")
    current = Finding("Throttled", None, after / 100, f"{after}% slower than 3 peers", measured_at=2e9)
    assert to_store(stored, current) is (current if rewritten else stored)


def test_one_failed_scrape_is_no_news_but_two_are():
    problems, failure = Problems(), SourceError("Timeout", "did not answer")
    seen = []
    for failing in ("a", "", "a", "abc", "abc"):
        problems.update(dict.fromkeys(failing, failure), at_once=False)
        seen.append(problems.condition("MetricsAvailable", "Pod", 9).message)
    assert seen == ["", "", "", "Pod a did not answer.", "Pod a (and 2 more of 9) did not answer."]


def test_a_flag_stays_with_its_monitor_while_that_has_a_finding():
    slower, crowded = Claim("SlowerCpu", ""), Claim("NodeContention", "")
    monitors = {"a": {"pod": slower}, "b": {"pod": crowded}, "c": {}, "d": None}
    assert [choose("pod", owner, monitors) for owner in ("b", "c", None)] == [
        ("b", crowded),
        ("a", slower),
        ("a", slower),
    ]
    assert choose("other", "a", monitors) is None


def test_a_namespace_at_its_limit_keeps_its_earlier_monitors():
    namespace = share.Share()
    assert namespace.admit("first", share.MAX_PODS - 5)
    assert not namespace.admit("second", 0)
    assert namespace.admit("first", 100) and namespace.admit("second", 0)
