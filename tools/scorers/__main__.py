"""Prints each figure's mean and its worst seed."""

import argparse
from collections.abc import Iterable
from statistics import fmean

from tools.scorers import pods, verdicts

SEEDS = range(1001, 1009)  # never tuned on
_HIGHER_IS_BETTER = {"recall", "precision", "slow workloads found"}


def main(seeds: Iterable[int] = SEEDS) -> None:
    scores = [verdicts.score(seed) | pods.score(seed) for seed in seeds]
    print(f"{'':40} {'mean':>7} {'worst':>7}")
    for name in scores[0]:
        values = [each[name] for each in scores]
        print(f"{name:40} {fmean(values):7.3f} {(min if name in _HIGHER_IS_BETTER else max)(values):7.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=SEEDS, help="tune on others than the default ones")
    main(parser.parse_args().seeds)
