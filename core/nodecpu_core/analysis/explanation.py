"""Shows, rule by rule, why a pod is or is not found slow."""

from dataclasses import dataclass
from math import isnan

from nodecpu_core.analysis.comparison import Cohort
from nodecpu_core.analysis.detector import Detector
from nodecpu_core.analysis.peers import Revision
from nodecpu_core.analysis.rules import Ruling
from nodecpu_core.analysis.signals import SIGNALS, Signal
from nodecpu_core.formats import counted


@dataclass(frozen=True)
class Trial:
    signal: str
    samples: int
    rulings: list[Ruling]

    @property
    def accepted(self) -> bool:
        return self.rulings[-1].accepted


def explain(detector: Detector, name: str, held: Signal | None) -> list[Trial]:
    """For each signal, the span that gets furthest. `held` is the signal of a finding that was already open."""
    history, limits = detector.pods[name], detector.limits
    pods = next((pods for pods in detector.revisions if history in pods), None)
    if pods is None:
        why = (
            f"it has {counted(history.samples, 'sample')} beside a peer; it and another pod of its revision need "
            f"{limits.lasting_samples} each, the last of them within {limits.idle_windows} windows"
        )
        return [Trial("any signal", history.samples, [Ruling("has_peers", False, why)])]
    revision = detector.compared([Cohort(pod) for pod in pods])
    pod, trials = revision.pods[pods.index(history)], []
    for signal in SIGNALS:
        strictness = limits.holding if signal is held else 1.0
        spans = revision.spans(pod, signal, strictness) or limits.spans[1:2]
        tried = (_trial(revision, pod, signal, span, strictness) for span in spans)
        trials.append(max(tried, key=lambda trial: (trial.accepted, len(trial.rulings))))
    return trials


def _trial(revision: Revision, pod: Cohort, signal: Signal, span: int, strictness: float) -> Trial:
    if (c := revision.compare(pod, signal, span, strictness)) is None:
        why = "is not measured" if isnan(pod[signal, span]) else "is about as good as the best among its peers"
        found = [Ruling("has_peers", False, f"its {signal.name} {why}")]
    else:
        others = f", with {counted(len(c.slow.pods) - 1, 'more pod')} on like nodes" if len(c.slow.pods) > 1 else ""
        found = [Ruling("has_peers", True, f"it is set against {counted(len(c.peers.pods), 'peer')}{others}")]
        found += revision.rulings(c, pod)
    return Trial(signal.name, min(span, pod.history.samples), found)
