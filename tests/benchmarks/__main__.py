"""`make bench`: every benchmark, one after another."""

from tests.benchmarks import agent, labels, monitors, probes, replay
from tools.scorers import __main__ as scorers

for benchmark in (probes, replay, scorers, agent, labels, monitors):
    benchmark.main()
