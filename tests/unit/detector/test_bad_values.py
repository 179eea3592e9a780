import json
from math import inf, nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_core.window import Group
from tools.generators.windows import Simulation, change, fleet

FIGURES = [
    "count",
    "sum_seconds",
    "seconds",
    "age_seconds",
    "cpu_seconds",
    "throttled_seconds",
    "wait_seconds",
    "speed",
    "peak_speed",
]


@pytest.mark.parametrize("value", [nan, inf, -inf, -5.0, 1e300])
@pytest.mark.parametrize("name", FIGURES)
def test_an_impossible_figure_gives_no_finding_and_hides_no_other(name, value):
    simulation = Simulation(fleet(4, 1, wait=0.4)).run(10)
    simulation.pods[1].fields = {name: value}
    assert [each[1:] for each in simulation.run(40).changes] == [("p0", "NodeContention")]


@pytest.mark.parametrize("value", [nan, inf, -5.0, 0.0])
def test_an_impossible_kind_is_skipped(value):
    pods = change(fleet(3), fields={"groups": {"a": Group(10, 1), "b": Group(10, 1)}})
    pods[0].fields = {"groups": {"a": Group(10, 1), "b": Group(10, value)}}
    simulation = Simulation(pods).run(40)
    assert (simulation.changes, simulation.status.verdict) == ([], "Even")


_values = st.floats() | st.floats(1e-13, 1e16) | st.sampled_from([0.0, 1e-11, 1e14])
_damage = st.dictionaries(st.sampled_from([*FIGURES, "variability", "limit_cores"]), _values, max_size=3)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 3), _damage, st.integers(1, 14)), max_size=5))
def test_no_figures_break_the_detector_or_its_status(spells):
    pods = fleet(4, 1, slowness=1.4)
    pods[1].throttled = 0.4
    simulation, announced = Simulation(pods).run(10), {}
    for index, damage, windows in spells:
        pods[index].fields = damage | {"cpu_class": f"c{index % 2}"}
        json.dumps(simulation.run(windows).status.wire(), allow_nan=False)
    for _, pod, cause in simulation.changes:
        announced[pod] = cause
    assert {pod: cause for pod, cause in announced.items() if cause} == simulation.causes
