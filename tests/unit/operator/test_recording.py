import pytest

from nodecpu_core.recording import read_windows
from nodecpu_operator.runtime.budget import Budget
from nodecpu_operator.targets.recording import Recording
from tools.generators.windows import Simulation, change, fleet


def record(budget, mix=None):
    simulation, recording, added = Simulation(change(fleet(3), mix=mix)), Recording(budget, "shop"), []
    for number in range(83):
        if number == 75:
            simulation.remove(simulation.pods[0])
        added.append(simulation.step())
        recording.add(added[-1])
        recording.trim()
    kept = [[window for _, window in read_windows(lines.decode().splitlines())] for lines in recording.json_lines()]
    return recording, added, kept


@pytest.mark.parametrize("mix", [None, {'a\n"': (0.5, 1), "é": (0.5, 2)}])
def test_it_holds_the_latest_windows_whole_and_in_order(mix):
    _, added, kept = record(Budget(10**7), mix)
    assert 60 <= len(kept) < 70 and kept == added[-len(kept) :]


def test_short_of_room_it_holds_fewer_and_gives_all_back():
    budget = Budget(10**7, 8000)
    recording, added, kept = record(budget)
    assert 5 < len(kept) < 60 and kept == added[-len(kept) :]
    recording.close()
    assert budget.room_for("shop") == 8000
