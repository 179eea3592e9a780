"""A replay's result, for programs and for the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from nodecpu_cli.replay.workloads import ReplayedWorkload
from nodecpu_core.analysis.status import Assessment
from nodecpu_core.formats import counted, duration, timestamp


def as_data(workloads: Sequence[ReplayedWorkload]) -> dict[str, object]:
    findings = [
        {
            "workload": workload.name,
            "pod": episode.pod,
            "cause": episode.opening.cause,
            **({"reason": episode.opening.reason} if episode.opening.reason else {}),
            "slowdown": round(episode.slowdown_sum / episode.windows, 4),
            "openedAt": episode.opened_at,
            "closedAt": episode.closed_at,
            "evidence": episode.opening.evidence,
        }
        for workload in workloads
        for episode in workload.episodes
    ]
    explanations = [{"workload": w.name} | asdict(each) for w in workloads for each in w.explanations]
    data: dict[str, object] = {"findings": findings, "workloads": [_verdicts(workload) for workload in workloads]}
    return data | ({"explanations": explanations} if explanations else {})


def _verdicts(workload: ReplayedWorkload) -> dict[str, object]:
    status = Assessment(workload.detector).status()
    return {
        "workload": workload.name,
        "verdict": status.verdict,
        "summary": status.summary,
        "advice": status.advice,
        "verdicts": [{"verdict": verdict, "from": time} for time, verdict in workload.verdicts],
    }


def as_lines(workload: ReplayedWorkload, explained_pod: str | None, *, wide: bool) -> Iterator[str]:
    assessment = Assessment(workload.detector)
    status = assessment.status()
    yield f"{workload.name}: {status.verdict} after {counted(workload.detector.tick, 'window')}"
    yield from (f"  {sentence}" for sentence in (status.summary, status.advice) if sentence)
    for episode in (each for each in workload.episodes if explained_pod in (None, each.pod)):
        end = "still open" if episode.closed_at is None else f"until {timestamp(episode.closed_at)}"
        yield f"  {episode.pod}: {episode.opening.label} from {timestamp(episode.opened_at)}, {end}"
        yield f"    {episode.opening.evidence}"
    for pod in assessment.pods() if wide else ():
        time = "time unknown" if pod.mean_seconds is None else duration(pod.mean_seconds)
        gap = "" if pod.slowdown_percent is None else f" ({pod.slowdown_percent:+}%)"
        yield f"  {pod.name} on {pod.node}: {time}{gap}"
    for explained in workload.explanations:
        yield from ("", f"At {timestamp(explained.time)}, {explained_pod} {explained.outcome}.")
        for trial in explained.trials:
            answer = "accepted" if trial.accepted else "rejected"
            if trial.accepted and explained.signal not in (None, trial.signal):
                answer += f", but {explained.signal} comes first"
            yield f"  {trial.signal}, over {counted(trial.samples, 'sample')}: {answer}"
            yield from (f"    {'yes' if r.accepted else 'no ':3}  {r.rule:13}  {r.why}" for r in trial.rulings)
