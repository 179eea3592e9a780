import pytest

from nodecpu_core.analysis.wording import Finding
from nodecpu_core.verdict import GroupSummary, MonitorStatus, PodSummary
from nodecpu_operator.controllers.pod_flags import choose
from nodecpu_operator.runtime.conditions import condition
from nodecpu_operator.runtime.monitor_cache import unpack_status
from nodecpu_operator.runtime.pods.pod import PodFlag
from nodecpu_operator.sampling.problems import Problems
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.targets.conditions import window_failed
from nodecpu_operator.targets.findings import to_store
from nodecpu_operator.targets.status_keeper import StatusKeeper, WindowOutcome

READY = [condition("Ready", True, "Comparing")]
EVEN = MonitorStatus(verdict="Even", spread_percent=3, detectable_percent=10)


class Recorder:
    """A status keeper, and each status that it came to want."""

    def __init__(self, stored=None):
        self.written, self._stored = [], MonitorStatus.model_validate(stored or {}).wire()
        self.keeper = StatusKeeper(MonitorStatus.model_validate(self._stored), 1, 0)

    def note(self):
        wanted = unpack_status(self.keeper.packed_wanted).wire()
        if changed := wanted != self._stored:
            self.written.append(wanted)
        self._stored = wanted
        return changed

    def wrote(self, at, verdict, judged=True):
        self.keeper.update(WindowOutcome(verdict.verdict, judged, False, READY, {"a", "b"}, 2), lambda: verdict, at)
        return self.note()


def test_figures_are_written_only_when_they_moved_and_five_minutes_have_passed():
    monitor = Recorder()
    assert monitor.wrote(0, EVEN)
    assert not monitor.wrote(299, EVEN.model_copy(update={"spread_percent": 15}))
    assert not monitor.wrote(9000, EVEN.model_copy(update={"spread_percent": 9, "node_cpu_share_percent": 80}))
    assert monitor.wrote(9300, EVEN.model_copy(update={"spread_percent": 15}))
    assert monitor.wrote(9301, MonitorStatus(verdict="UnevenOther", findings={"Throttled": 1}))


@pytest.mark.parametrize(("judged", "verdict"), [(False, MonitorStatus()), (True, EVEN)])
def test_a_verdict_from_before_a_restart_stands_for_a_while_only(judged, verdict):
    slower = [GroupSummary(name="old", pods=9, slowdown_percent=25, slower=True)]
    earlier = Recorder()
    earlier.wrote(0, MonitorStatus(verdict="UnevenNodeCpu", cpu_classes=slower, measured_at="2027-01-01T00:00:00Z"))
    restarted = Recorder(earlier.written[0])
    writes = [window for window in range(1, 50) if restarted.wrote(window * 60, verdict, judged)]
    assert writes == [40]


@pytest.mark.parametrize(
    "stored", [{}, {"measured_at": "2027-01-01T00:00:00Z", "slowest_pods": [PodSummary(name="gone")]}]
)
def test_a_stored_verdict_without_a_date_or_about_other_pods_does_not_stand(stored):
    earlier = Recorder()
    earlier.wrote(0, EVEN.model_copy(update=stored))
    assert Recorder(earlier.written[0]).wrote(60, MonitorStatus(), judged=False)


def test_a_window_that_fails_shows_in_a_condition_until_one_succeeds():
    monitor = Recorder()
    monitor.wrote(0, EVEN)
    for _ in range(3):
        monitor.keeper.report(window_failed(OverflowError()), 0)
        monitor.note()
    monitor.wrote(60, EVEN)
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


def test_a_monitor_that_cannot_start_does_not_ask_for_patience():
    keeper, no_pods = StatusKeeper(MonitorStatus(), 1, 0), [condition("Ready", False, "NoPods")]
    keeper.update(WindowOutcome(None, False, False, no_pods, (), 0), lambda: MonitorStatus(summary="Collecting"), 0)
    assert "Ready says why" in unpack_status(keeper.packed_wanted).summary


def test_one_failed_scrape_is_no_news_but_two_are():
    problems, failure = Problems("MetricsAvailable", "Pod"), SourceError("Timeout", "did not answer")
    seen = []
    for failing in ("", "a", "", "a", "abc", "abc"):
        seen.append(problems.condition(dict.fromkeys(failing, failure), 9).message)
    assert seen == ["", "", "", "", "Pod a did not answer.", "Pod a (and 2 more of 9) did not answer."]


def test_a_flag_stays_with_its_monitor_while_that_has_a_finding():
    claims = {"a": PodFlag("SlowerCpu", "", "a"), "b": PodFlag("NodeContention", "", "b")}
    assert [choose(owner, claims).monitor for owner in ("b", "c", None)] == ["b", "a", "a"]
    assert choose("a", {}) == PodFlag(None, None, None)
