"""Each rule has a scene that gives a wrong finding without it."""

from math import exp

import pytest

from nodecpu_core.analysis import peers, rules
from tools.generators.windows import Simulation, change, fleet


def even(count, slow=0, **changes):
    return change(fleet(count, slow, **changes), luck=1)


def then(pods, *spells):
    """After 60 windows, the first pod takes each set of changes for so many windows."""
    simulation = Simulation(pods).run(60)
    for changes, windows in spells:
        change(pods[:1], **changes)
        simulation.run(windows)
    return simulation


def probe(slower):
    return {"speed": 1000 / slower, "peak_speed": 1150 / slower}


def all_wait():
    simulation = Simulation(even(4))
    for _ in range(300):
        for pod in simulation.pods:
            pod.wait = simulation.random.uniform(0, 3)
        simulation.run(1)
    return simulation


def hot_pod_at_its_limit():
    pods = change(even(5), messages=20, fields={"limit_cores": 0.5})
    change(pods[:1], messages=320, throttled=0.6)
    return then(pods)


def sticky_partitions():
    pods = even(6, 1, model="other", fields=probe(1.1))
    for pod, work in zip(pods, (1.22, 0.85, 0.9, 1, 1.1, 1.2), strict=True):
        pod.work = work
    return then(pods)


def heavier_for_a_while():
    return then(even(4, 1, model="other", fields=probe(1.1)), ({"work": 1.22}, 12), ({"work": 1}, 9))


def one_lucky_pod_on_a_slow_model():
    pods = even(12, 6, model="slow", slowness=1.3)
    pods[0].luck = 1.03 / 1.3
    return then(pods)


def heavier_messages_on_one_model():
    pods = even(12, 6, model="other", work=1.7, fields=probe(1.1))
    pods[0].work = 1.1
    return then(pods)


def warming_up():
    simulation = Simulation(even(6, 3, model="other", fields=probe(1.1)))
    for window in range(40):
        change(simulation.pods[:3], work=1 + 0.35 * exp(-window / 8))
        simulation.run(1)
    return simulation


BURSTS = [({"wait": 0.5}, 3), ({"wait": 0.005}, 1), ({"wait": 0.5}, 3), ({"wait": 0.005}, 20)]
# The scene, and the cause that its first pod must never get.
SCENES = {
    "slower": (lambda: then(even(20, 10, wait=0.087, work=0.975)), "NodeContention"),
    "signalled": (lambda: then(even(12, 6, work=1.12, fields=probe(1.055))), "SlowerCpu"),
    "stands_out": (all_wait, "NodeContention"),
    "explains_gap": (heavier_messages_on_one_model, "SlowerCpu"),
    "is_felt": (lambda: then(even(4, 1, work=1.06, idle_cores=0.5, fields={"throttled_seconds": 40})), "Throttled"),
    "not_own_load": (hot_pod_at_its_limit, "Throttled"),
    "on_cpu": (lambda: then(even(4, 1, io=0.04, fields=probe(1.25))), "SlowerCpu"),
    "beyond_chance": (sticky_partitions, "SlowerCpu"),
    "is_new": (heavier_for_a_while, "SlowerCpu"),
    "not_fading": (warming_up, "SlowerCpu"),
    "is_behind": (one_lucky_pod_on_a_slow_model, "SlowerCpu"),
    "lasting": (lambda: then(even(4), ({}, 1), *BURSTS), "NodeContention"),
}


def remove(monkeypatch, name):
    def without(chain):
        return tuple(rule for rule in chain if rule.__name__ != name)

    if name == "is_behind":
        monkeypatch.setattr(peers, name, lambda *_: (True, ""))
    if name in ("slower", "beyond_chance"):  # `is_new` asks these too
        monkeypatch.setattr(rules, name, lambda _: (True, ""))
    monkeypatch.setattr(rules, "CHAINS", {kind: without(chain) for kind, chain in rules.CHAINS.items()})
    monkeypatch.setattr(rules, "TO_OPEN", without(rules.TO_OPEN))


@pytest.mark.parametrize("rule", SCENES)
def test_a_wrong_finding_opens_only_without_the_rule(monkeypatch, rule):
    scene, cause = SCENES[rule]
    assert ("p0", cause) not in scene().opened
    remove(monkeypatch, rule)
    assert ("p0", cause) in scene().opened


def test_every_rule_has_a_scene():
    chains = [*rules.CHAINS.values(), rules.TO_OPEN]
    assert {rule.__name__ for chain in chains for rule in chain} | {"is_behind"} == set(SCENES)
