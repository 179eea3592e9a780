"""Runs a steady, even workload on real kubelets, and fails at the first finding."""

import argparse
import sys
import time

from tests.e2e import release
from tests.e2e.workloads import Workloads
from tools.cluster import real_cluster
from tools.harness.processes import announce


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=int)
    parser.add_argument("--window", default="2s", help="the monitor's window (default: %(default)s)")
    options = parser.parse_args()
    with real_cluster() as api:
        release.install(api)
        workloads = Workloads(api)
        placed = workloads.start_consumers(options.window)
        workloads.wait_for_verdict("Even")
        for minute in range(1, options.minutes + 1):
            for _ in range(12):
                time.sleep(5)
                status = workloads.status()
                if status["verdict"] != "Even" or workloads.warnings():
                    sys.exit(f"{release.describe(api)}\nerror: in minute {minute} the verdict was {status['verdict']}")
            announce(f"{minute} of {options.minutes} minutes: Even, spread {status.get('spreadPercent')}%")
        messages = sum(workloads.tally(pod).count for pod in placed)
    print(f"No finding in {options.minutes} minutes: {len(placed)} pods, {messages:.0f} messages")


if __name__ == "__main__":
    main()
