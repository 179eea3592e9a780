from types import SimpleNamespace

import pytest

from nodecpu_operator.runtime import watch


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(watch, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def watch_for(health, clock, seconds, *, ends):
    health.opening()
    health.opened()
    clock.now += seconds
    if ends:
        health.ended()


def test_watches_that_open_and_bring_nothing_stay_down_until_one_is_heard_from(clock):
    health = watch.WatchHealth("/pods")
    watch_for(health, clock, 20, ends=True)
    assert health.down_seconds < 0
    for _ in range(3):
        watch_for(health, clock, 25, ends=False)
    assert health.down_seconds == 50
    watch_for(health, clock, 20, ends=True)
    watch_for(health, clock, 1, ends=False)
    assert health.down_seconds < 0


def test_watches_that_end_at_once_with_nothing_are_down(clock):
    health = watch.WatchHealth("/pods")
    for _ in range(9):
        watch_for(health, clock, 1, ends=True)
    assert health.down_seconds == 8


def test_a_watch_that_is_cut_is_down_only_until_the_next_opens(clock):
    health = watch.WatchHealth("/pods")
    watch_for(health, clock, 5, ends=False)
    health.failed()
    clock.now += 1
    assert health.down_seconds == 1
    watch_for(health, clock, 0, ends=False)
    assert health.down_seconds < 0


@pytest.mark.parametrize(
    ("pages", "status", "down_seconds"), [(range(1, 9), 500, 1), ([1, 2] * 4, 500, 7), ([0] * 8, 429, 0)]
)
def test_only_progress_and_429_excuse_a_list(clock, pages, status, down_seconds):
    health = watch.WatchHealth("/pods")
    for page in pages:
        health.listed(page)
        clock.now += 1
        health.failed(status)
    assert health.down_seconds == down_seconds
