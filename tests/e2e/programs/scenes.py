"""The scenes, each of which is played for all the programs at once."""

import time
from collections.abc import Iterator

from tests.e2e import release
from tests.e2e.programs.deployments import Deployments
from tests.e2e.programs.faults import FAULTS
from tests.e2e.programs.outcome import Outcome, blames_cpu, cpu_findings
from tests.e2e.programs.recording import WINDOW_SECONDS, ratio, slowdown
from tools.harness.client import Object

_START_WINDOWS = 120
_FIND_WINDOWS, _HOLD_WINDOWS, _CLOSE_WINDOWS = 40, 8, 40
_SPARE_WINDOWS_PER_LACKING = 1.3
_LEAST_SLOWDOWN = 0.2  # below this, a fault has not taken effect, and the scene tests nothing


def _failed_conditions(status: Object) -> list[str]:
    needed = (each for each in status.get("conditions", []) if each["type"] in ("Ready", "CpuCountersAvailable"))
    return [f"{each['type']} was {each['status']}: {each['reason']}" for each in needed if each["status"] != "True"]


def _has_verdict(status: Object) -> bool:
    return status.get("verdict", "Collecting") != "Collecting"


def _checked(deployments: Deployments, outcomes: list[Outcome], windows: float) -> Iterator[dict[str, Object]]:
    for statuses in deployments.watch(windows):
        for outcome in outcomes:
            outcome.check(statuses[outcome.program], time.time())
        yield statuses


def start(deployments: Deployments) -> None:
    """Wait for every pod, add the monitors, and wait for their first verdicts."""
    if any(deployments.all_serving() for _ in deployments.watch(_START_WINDOWS)):
        deployments.start_monitors()
        if any(all(map(_has_verdict, statuses.values())) for statuses in deployments.watch(_START_WINDOWS)):
            return
    raise SystemExit(f"{release.describe(deployments.workloads.api)}\nerror: a program or its monitor did not start")


def quiet(deployments: Deployments, windows: int) -> list[Outcome]:
    """Leave the programs alone, but for a rollout or scale-up, until that many windows a program have been judged."""
    outcomes = [Outcome(program.name, "quiet", time.time()) for program in deployments.programs]
    before = {name: set(placed) for name, placed in deployments.placed.items()}
    collecting_at: dict[str, list[float]] = {name: [] for name in before}

    def leave_alone(windows: float) -> None:
        for statuses in _checked(deployments, outcomes, windows):
            for outcome in outcomes:
                for failure in _failed_conditions(statuses[outcome.program]):
                    outcome.miss(failure, time.time())
                if not _has_verdict(statuses[outcome.program]):  # as in a rollout, until its pods are judged
                    collecting_at[outcome.program].append(time.time())

    def judged() -> int:
        for outcome in outcomes:
            outcome.end = time.time()
            times = deployments.recordings[outcome.program].comparable_times(outcome.start, outcome.end)
            pauses = collecting_at[outcome.program]
            outcome.windows = sum(all(abs(each - pause) > WINDOW_SECONDS for pause in pauses) for each in times)
        return sum(outcome.windows for outcome in outcomes)

    wanted, spell = windows * len(outcomes), windows / (len(deployments.programs) + 2)
    for program in deployments.programs:
        leave_alone(spell)
        deployments.change(program)
    leave_alone(2 * spell)
    deployments.record()
    if (lacking := wanted - judged()) > 0:  # a rollout's new pods are not judged at first, nor are idle workers
        leave_alone(_SPARE_WINDOWS_PER_LACKING * min(lacking / len(outcomes), windows / 2) + 2)
        deployments.record()
    total = judged()

    for program, outcome in zip(deployments.programs, outcomes, strict=True):
        recording, placed = deployments.recordings[program.name], deployments.placed[program.name]
        if total < wanted or outcome.windows < windows / 2:
            outcome.miss(f"only {outcome.windows} windows were judged, and {total} of {wanted} in all", outcome.end)
        replaced = program.change != "rollout" or before[program.name].isdisjoint(placed)
        if not replaced or len(placed) != deployments.replicas[program.name]:
            outcome.miss(f"the {program.change} did not finish", outcome.end)
        rows = recording.between(outcome.start, outcome.end)
        by_node = ([row for row in rows if row["node"] == node] for node in deployments.workloads.nodes)
        waits = " and ".join(f"{ratio(own, 'waitSeconds', 'cpuSeconds'):.0%}" for own in by_node)
        outcome.measured = f"{program.change}; waits {waits}"
    return outcomes


def fault(deployments: Deployments, scene: str) -> list[Outcome]:
    """The fault must be found and stay found, on its pods alone, and its findings must close once it is lifted."""
    inflict, cause = FAULTS[scene]
    with inflict(deployments) as affected:
        outcomes = [
            Outcome(name, scene, time.time(), expected=dict.fromkeys(sorted(affected & placed.keys()), cause))
            for name, placed in deployments.placed.items()
        ]
        for statuses in _checked(deployments, outcomes, _FIND_WINDOWS):
            for outcome in outcomes:
                if outcome.windows is None and outcome.is_found_in(statuses[outcome.program]):
                    outcome.windows = round((time.time() - outcome.start) / WINDOW_SECONDS)
            if all(outcome.windows is not None for outcome in outcomes):
                break
        for statuses in _checked(deployments, outcomes, _HOLD_WINDOWS):
            for outcome in outcomes:
                outcome.end = time.time()
                if not outcome.is_found_in(status := statuses[outcome.program]):
                    found = f"{cpu_findings(status) or 'nothing'}, with the verdict {status['verdict']}"
                    outcome.miss(f"expected {cause} on {', '.join(outcome.expected)}, but found {found}", outcome.end)
    for statuses in _checked(deployments, outcomes, _CLOSE_WINDOWS):
        if not any(map(blames_cpu, statuses.values())):
            break
    deployments.record()

    for outcome in outcomes:
        if blames_cpu(statuses[outcome.program]):
            outcome.miss(f"CPU was still blamed {_CLOSE_WINDOWS} windows after the fault", time.time())
        rows = deployments.recordings[outcome.program].between(outcome.start + WINDOW_SECONDS, outcome.end)
        slower = slowdown(rows, outcome.expected)
        outcome.measured = f"{slower:.0%} slower"
        if not slower >= _LEAST_SLOWDOWN:
            outcome.miss("the fault did not slow the program", outcome.end)
    return outcomes
