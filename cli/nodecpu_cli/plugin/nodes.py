"""`kubectl nodecpu nodes`."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from nodecpu_cli.output import Format, bar, print_data, printable, table
from nodecpu_cli.plugin.cluster import Cluster
from nodecpu_cli.plugin.fleet import FleetSummary, join_fleet, read_profiles, summarize
from nodecpu_cli.plugin.unscheduled_agents import unscheduled_agents
from nodecpu_core.api_paths import NODES
from nodecpu_core.formats import counted, some

_MOST_NOTES = 10


def show_nodes(cluster: Cluster, selector: str, output: Format) -> None:
    with ThreadPoolExecutor() as pool:
        nodes = pool.submit(cluster.names, NODES, labelSelector=selector)
        obstacles = pool.submit(unscheduled_agents, cluster)
        profiles = read_profiles(cluster)
    summary = summarize(join_fleet(nodes.result(), profiles), obstacles.result())
    if print_data(summary.wire(), output):
        return
    if not nodes.result():
        print("No nodes found.", file=sys.stderr)
    parts = [_groups(summary, wide=output is Format.WIDE), *_notes(summary, wide=output is Format.WIDE)]
    print(*(f"{part}\n" for part in parts if part), sep="\n", end="")


def _groups(summary: FleetSummary, *, wide: bool) -> str:
    rows: list[list[object]] = [["CPU CLASS", "PMU", "NODES", "MAX MHZ", "MEASURED", "BASE", "SPEED", "RELATIVE"]]
    rows[0] += ["MACHINE TYPES", "MODEL"] if wide else []
    for group in summary.groups:
        relative = group.relative_speed and f"{group.relative_speed:4.0%} {bar(group.relative_speed, 16)}"
        clocks = group.max_mhz, group.measured_mhz, group.base_mhz
        rows.append([group.cpu_class, group.pmu_level, len(group.nodes), *clocks, group.speed, relative])
        rows[-1] += [some(group.machine_types) or None, some(group.models) or None] if wide else []
    return table(rows) if summary.groups else ""


def _notes(summary: FleetSummary, *, wide: bool) -> Iterator[str]:
    blocked = summary.agent_not_scheduled or []
    explained = {node for each in blocked for node in each.nodes}
    missing = [node for node in summary.without_profile if node not in explained]
    advice = "check that an agent pod runs there"
    if summary.agent_not_scheduled is None:
        advice += " (the node may be full, but you may not list the agent's pods)"
    sections = {
        "Machine types that hide different CPUs": [
            f"{each.machine_type}: "
            + ", ".join(f"{name} on {counted(count, 'node')}" for name, count in each.cpu_classes.items())
            for each in summary.mixed_machine_types
        ],
        "Nodes much slower than their class": [
            f"{each.node} takes {each.slower_percent}% longer than is usual for {each.cpu_class} "
            f"(speed {each.speed} against {each.class_speed})"
            for each in summary.slow_nodes
        ],
        "PMU level unknown": [f"{some(each.nodes)}: {each.reason}" for each in summary.unknown_pmu],
        "Profiles that are not Ready": [f"{some(each.nodes)}: {each.reason}" for each in summary.not_ready],
        "Nodes whose agent cannot be scheduled": [f"{some(each.nodes)}: {each.reason} {each.fix}" for each in blocked],
        "Nodes without a profile": [f"{some(missing)}: {advice}"] if missing else [],
    }
    for title, lines in sections.items():
        if not wide and len(lines) > _MOST_NOTES:
            lines = [*lines[:_MOST_NOTES], f"and {len(lines) - _MOST_NOTES:,} more (see -o wide)"]
        if lines:
            yield "\n  ".join([f"{title}:", *map(printable, lines)])
