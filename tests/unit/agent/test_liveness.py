import statistics

from nodecpu_agent import progress
from nodecpu_agent.writer.light_client import CallError
from nodecpu_agent.writer.retry import RetryPacer


def test_a_loop_that_overstays_is_stalled_until_it_is_heard_from(monkeypatch):
    loops = progress.Progress()
    monkeypatch.setattr(progress.time, "monotonic", lambda: 0)
    loops.expect("probes", 10)
    loops.expect("writer", 300)
    monkeypatch.setattr(progress.time, "monotonic", lambda: 200)
    assert loops.stalled() == ["probes"]
    loops.expect("probes", 10)
    assert loops.stalled() == []


def test_retries_grow_to_a_limit_and_are_out_of_step():
    fleet = [RetryPacer("call") for _ in range(500)]
    tries = [[agent.pause_seconds(CallError("down")) for agent in fleet] for _ in range(20)]
    assert max(tries[0]) <= 2
    assert 4 <= min(tries[-1]) <= max(tries[-1]) <= 16
    assert statistics.stdev(tries[-1]) > 2
