"""`make bench`: every benchmark, one after another."""

from tools.benchmarks import agent, labels, monitors, probes, replay
from tools.scorers import __main__ as scorers

for benchmark in (probes, replay, scorers, agent, labels, monitors):
    benchmark.main()
