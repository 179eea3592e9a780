"""Picks one scrape of a pod out of a Prometheus reply, so that a pod that is scraped twice counts once. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

# The labels that can tell two scrapes of one pod apart. An application may use any of them for its own ends.
TARGET_LABELS = ("job", "instance", "service", "endpoint", "container", "prometheus", "prometheus_replica", "replica")

TargetValues = tuple[str, ...]


def target_values(labels: Mapping[str, str]) -> TargetValues:
    return tuple(labels.get(label, "") for label in TARGET_LABELS)


class Targets:
    """The targets that Prometheus scrapes. Only their `up` series are sure to hold no label of the application's."""

    def __init__(self, up_series: Iterable[Mapping[str, str]], pod_label: str) -> None:
        self._by_instance: defaultdict[str, set[TargetValues]] = defaultdict(set)
        self._by_pod: defaultdict[str, set[TargetValues]] = defaultdict(set)
        for labels in up_series:
            self._by_instance[labels.get("instance", "")].add(target_values(labels))
            self._by_pod[labels.get(pod_label, "")].add(target_values(labels))

    def one_scrape(self, pod: str, sampled_at: Mapping[TargetValues, float]) -> tuple[TargetValues, set[TargetValues]]:
        """The same target for as long as it is there, and which of the pod's series came from it."""
        scrapes: defaultdict[TargetValues, set[TargetValues]] = defaultdict(set)
        first_at: dict[float, TargetValues] = {}
        for values in sorted(sampled_at):
            # Pushed and federated series have no `up`. Those of one scrape still share their time.
            target = self._closest(pod, values) or first_at.setdefault(sampled_at[values], values)
            scrapes[target].add(values)
        return min(scrapes.items())

    def _closest(self, pod: str, values: TargetValues) -> TargetValues | None:
        """With honor_labels, the application's values replace the target's, so the match may be partial."""
        known = self._by_instance.get(values[TARGET_LABELS.index("instance")]) or self._by_pod.get(pod, set())
        # Of two targets that both fit, the one with fewer labels is another scrape.
        return min(known, key=lambda target: (_differences(target, values), target.count(""), target), default=None)


def _differences(target: TargetValues, values: TargetValues) -> int:
    return sum(bool(ours) and ours != theirs for ours, theirs in zip(target, values, strict=True))
