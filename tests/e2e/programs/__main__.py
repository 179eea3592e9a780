"""Runs third-party programs on real kubelets, and fails unless their monitors' answers are right."""

import argparse
import json
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from tests.e2e import release
from tests.e2e.programs import scenes
from tests.e2e.programs.catalog import PROGRAMS
from tests.e2e.programs.deployments import Deployments
from tests.e2e.programs.faults import FAULTS
from tests.e2e.programs.installation import install
from tests.e2e.programs.outcome import Outcome
from tests.e2e.programs.recording import WINDOW_SECONDS
from tests.e2e.programs.traffic import Requests, fed_queue
from tests.e2e.workloads import Workloads
from tools.cluster import local
from tools.harness import CACHE
from tools.harness.processes import announce

_SCENES = ["quiet", *FAULTS]
_LEAD_IN_SECONDS = 30 * WINDOW_SECONDS
_ROW = "{:<10}{:<11}{:<21}{:<30}{:<9}{}"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [program.name for program in PROGRAMS]
    parser.add_argument("--programs", nargs="+", choices=names, default=names)
    parser.add_argument("--scenes", nargs="+", choices=_SCENES, default=_SCENES)
    parser.add_argument("--quiet-windows", type=int, default=250, help="for each program (default: %(default)s)")
    parser.add_argument("--recordings", type=Path, default=CACHE / "recordings", help="(default: %(default)s)")
    return parser.parse_args()


def _save(deployments: Deployments, outcomes: list[Outcome], calm_since: float, folder: Path) -> None:
    """A recording begins with the calm before its scene, since a replay has no other history."""
    for outcome in outcomes:
        name = f"{outcome.program}-{outcome.scene}"
        first = max(calm_since, outcome.start - _LEAD_IN_SECONDS)
        deployments.recordings[outcome.program].save(folder / f"{name}.jsonl", first, time.time())
        (folder / f"{name}.truth.json").write_text(json.dumps(asdict(outcome), indent=2) + "\n")


def _print_table(outcomes: list[Outcome]) -> None:
    print(_ROW.format("PROGRAM", "SCENE", "EXPECTED", "MEASURED", "WINDOWS", "RESULT"))
    for each in outcomes:
        causes = [*each.expected.values()]
        expected = f"{len(causes)} {causes[0]}" if causes else "no CPU finding"
        others = "".join(f", {pod} {cause}" for pod, cause in each.other_findings.items())
        result = ("MISS" if each.misses else "right") + others
        print(_ROW.format(each.program, each.scene, expected, each.measured, each.windows or "-", result))
    for each in outcomes:
        for what, when in each.misses.items():
            print(f"{each.program}, {each.scene}, window {(when - each.start) / WINDOW_SECONDS:.0f}: {what}")


def main() -> None:
    options = _options()
    options.recordings.mkdir(parents=True, exist_ok=True)
    programs = [program for program in PROGRAMS if program.name in options.programs]
    installed = install()
    outcomes: list[Outcome] = []
    with ExitStack() as stack:
        api = stack.enter_context(local.cluster(pinned=True))
        # The operator runs on only one of the nodes. With a small request it gives way to the programs there.
        release.install(api, "--set=operator.resources.requests.cpu=5m")
        announce("Starting the programs")
        deployments = Deployments(Workloads(api), programs, installed, stack.enter_context(Requests()))
        if workers := deployments.replicas.get("dramatiq"):
            stack.enter_context(fed_queue(installed, workers, api.kubeconfig.parent))
        scenes.start(deployments)
        for scene in (scene for scene in _SCENES if scene in options.scenes):
            announce(f"Playing the scene {scene}")
            calm_since = outcomes[-1].end + 3 * WINDOW_SECONDS if outcomes and outcomes[-1].expected else 0
            played = (
                scenes.fault(deployments, scene)
                if scene in FAULTS
                else scenes.quiet(deployments, options.quiet_windows)
            )
            _save(deployments, played, calm_since, options.recordings)
            outcomes += played
    _print_table(outcomes)
    print(f"The recordings are in {options.recordings}")
    sys.exit(any(outcome.misses for outcome in outcomes))


if __name__ == "__main__":
    main()
