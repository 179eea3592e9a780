"""Times the plugin's commands on the clusters that the other benchmarks build."""

import statistics
import time

from tools.harness.client import Client
from tools.harness.installation import BIN, Daemon
from tools.harness.processes import run


def time_commands(api: Client, operator: Daemon, commands: list[list[str]]) -> dict[str, str]:
    """The median of three whole runs of each, start-up included."""
    env = api.environment | {"NODECPU_OPERATOR": operator.url}

    def once(words):
        started = time.monotonic()
        run(BIN / "kubectl-nodecpu", *words, env=env, cwd=api.kubeconfig.parent)
        return time.monotonic() - started

    return {
        f"kubectl nodecpu {' '.join(words)}": f"{statistics.median(once(words) for _ in range(3)):.2f} s"
        for words in commands
    }
