"""`make bench`: every benchmark, one after another."""

from tests.benchmarks import agent, labels, monitors, probes, replay

for benchmark in (probes, replay, agent, labels, monitors):
    benchmark.main()
