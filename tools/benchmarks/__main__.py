"""`make bench`: every benchmark, one after another."""

from tools.benchmarks import agent, idle_monitors, labels, largest, probes, replay, scraping
from tools.scorers import __main__ as scorers

for benchmark in (probes, replay, scorers, agent, labels, idle_monitors, scraping, largest):
    benchmark.main()
