"""An explanation for the terminal."""

import shlex
from collections.abc import Iterator, Sequence

from nodecpu_cli.output import bar, percent, printable, table
from nodecpu_cli.plugin.why.explanation import Explanation, ReplicaFigures
from nodecpu_cli.plugin.why.fix import Fix
from nodecpu_core.formats import counted, duration, some

_MOST_REPLICAS = 40
_MOST_EVIDENCE = 10
_NO_METRIC = (
    "The ports that its pods declare serve no histogram or summary of durations. "
    "Have it record how long each message takes, and ask again."
)


def as_text(found: Explanation, kubectl_flags: Sequence[str], *, wide: bool) -> str:
    shown = found.replicas if wide else _extremes(found.replicas)
    replicas = table(rows(found, shown))
    if len(shown) < len(found.replicas):
        replicas += f"\nThese are the fastest and slowest of {len(found.replicas):,} replicas; -o wide shows all."
    evidence = [printable(f"{each.name}: {each.evidence}") for each in found.replicas if each.evidence]
    parts = [
        "\n".join(map(printable, headlines(found))),
        replicas,
        "\n".join(evidence if wide else evidence[:_MOST_EVIDENCE]),
        printable(found.advice or ""),
        *(_fix(found.fix) if found.fix else ()),
        *_suggestion(found, kubectl_flags),
    ]
    return "\n\n".join(filter(None, parts))


def headlines(found: Explanation) -> list[str]:
    count = counted(len(found.replicas), "replica")
    if found.status:
        lines = [f"{found.workload}: {found.status.verdict} ({count}, monitor {found.monitor})", found.status.summary]
    else:
        lines = [f"{found.workload}: no monitor times its {count}"]
    return [line for line in (*lines, *found.problems, found.prediction) if line]


def rows(found: Explanation, replicas: Sequence[ReplicaFigures]) -> list[list[str]]:
    """A heading and a row for each replica. A class or node is named only where it changes."""
    in_seconds = any(replica.mean_seconds for replica in found.replicas)
    title = "TIME" if in_seconds else "SLOWDOWN" if found.timed else "PREDICTED"

    def length(replica: ReplicaFigures) -> float:
        gap = replica.slowdown_percent if found.timed else replica.predicted_slowdown_percent
        return (replica.mean_seconds or 0) if in_seconds else 0 if gap is None else 100 + gap

    longest = max(map(length, found.replicas))
    lines = [["CPU CLASS", "NODE", "POD", title, "", "CPU", "THROTTLED", "WAITING", "CAUSE"]]
    above = None
    for replica in replicas:
        size = length(replica)
        lines.append(
            [
                "" if above and above.cpu_class == replica.cpu_class else replica.cpu_class or "-",
                "" if above and above.node == replica.node else replica.node,
                replica.name,
                "-" if not size else duration(size) if in_seconds else f"{size - 100:+.0f}%",
                bar(size / longest, 16) if size else "",
                "-" if replica.cpu_millicores is None else f"{replica.cpu_millicores}m",
                percent(replica.throttled_percent),
                percent(replica.waiting_percent),
                f"{replica.cause} ({replica.reason})" if replica.reason else replica.cause or "",
            ]
        )
        above = replica
    return lines if found.status else [line[:-1] for line in lines]


def _extremes(replicas: Sequence[ReplicaFigures]) -> list[ReplicaFigures]:
    ranked = sorted(replicas, key=lambda r: (r.cause is not None, r.mean_seconds or 0, -(r.node_speed or 0)))
    kept = {replica.name for replica in ranked[: _MOST_REPLICAS // 4] + ranked[-3 * _MOST_REPLICAS // 4 :]}
    return [replica for replica in replicas if replica.name in kept]


def _fix(fix: Fix) -> Iterator[str]:
    yield "\n".join([f"Fix: {fix.summary}", *(f"Warning: {warning}" for warning in fix.warnings or [])])
    if fix.command:
        yield f"To {'require' if fix.required else 'prefer'} it, run:\n\n{fix.command}"
    if fix.patch:
        yield f"To keep it in Git, merge this into the manifest:\n\n{fix.patch_yaml}"


def _suggestion(found: Explanation, kubectl_flags: Sequence[str]) -> Iterator[str]:
    if found.duration_metrics:
        yield printable(f"Its duration metrics: {some(found.duration_metrics)}. To measure the spread, run:")
        yield f"{shlex.join(['kubectl', *kubectl_flags])} apply -f - <<'END'\n{found.monitor_yaml}\nEND"
    elif found.duration_metrics is not None:
        yield _NO_METRIC
