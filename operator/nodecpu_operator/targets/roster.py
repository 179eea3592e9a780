"""Which of a monitor's pods are followed. Past a limit the earlier ones stay, and with them the verdict."""

from collections.abc import Container, Sequence

from nodecpu_operator.runtime.budget import Budget
from nodecpu_operator.runtime.pods.pod import CachedPod
from nodecpu_operator.sampling.memory import LEAST_PODS_COUNTED, MAX_MONITOR_PODS, MAX_NAMESPACE_PODS, MAX_PODS


def limit_reached(budget: Budget, namespace: str, more: int) -> str:
    if budget.is_at_its_own_limit(namespace, more):
        counted = f"each monitor counts as at least {LEAST_PODS_COUNTED}"
        return f"This namespace's monitors select over {MAX_NAMESPACE_PODS:,} pods, where {counted}; remove some."
    return (
        f"The cluster's monitors are near the limit of {MAX_PODS:,} pods, and the rest is kept for namespaces that "
        "time fewer than this one; remove some monitors."
    )


class Roster:
    def __init__(self, budget: Budget, namespace: str) -> None:
        """The caller has checked that the budget allows LEAST_PODS_COUNTED."""
        self._budget = budget
        self._namespace = namespace
        self._counted = LEAST_PODS_COUNTED
        budget.take(namespace, self._counted)
        self.pods: dict[str, CachedPod] = {}
        self.selected = 0
        self.limit: str | None = None
        """Why some selected pods are not followed."""

    def close(self) -> None:
        self._budget.give_back(self._namespace, self._counted)

    def update(self, selected: Sequence[CachedPod], flagged: Container[str]) -> list[str]:
        """Returns the names of those that have gone, or have been replaced by another pod."""
        wanted = min(len(selected), MAX_MONITOR_PODS)
        more = min(max(wanted, LEAST_PODS_COUNTED) - self._counted, self._budget.room_for(self._namespace))
        self._budget.take(self._namespace, more)
        self._counted += more
        self.selected, self.limit, before = len(selected), None, self.pods
        if len(selected) > self._counted:
            why = f"It selects over {MAX_MONITOR_PODS:,} pods; narrow spec.selector."
            why = why if wanted == self._counted else limit_reached(self._budget, self._namespace, 1)
            self.limit = f"{why} Only {self._counted:,} of its pods are compared."
            selected = sorted(selected, key=lambda pod: (pod.name not in before, pod.name not in flagged))
        self.pods = {pod.name: pod for pod in selected[: self._counted]}
        return [name for name, old in before.items() if not old.is_same_pod(self.pods.get(name))]
