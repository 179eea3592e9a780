"""Totals a pod's throttled time. Its cgroup and its containers' each have a quota, and either or both may bite."""

from collections.abc import Mapping, Sequence

from nodecpu_agent.counters.cgroups import Cgroups, Throttling


class PodThrottling:
    """Takes the largest of nested counts, never their sum.

    Since Linux 6.6 the innermost count includes the others. Before 6.4 all quotas are refilled at the same moment,
    so the times for which they hold a task back overlap.
    """

    def __init__(self, cgroups: Cgroups, path: str) -> None:
        self._cgroups, self._path = cgroups, path
        self._last: dict[str, Throttling] = {}
        self._pod_seconds = 0.0
        self._by_container: dict[str, float] = {}

    def read(self, containers: Mapping[str, Sequence[str]]) -> tuple[float | None, dict[str, float]]:
        """The pod's throttled seconds and each container's, given the paths of each container's cgroups."""
        paths = [self._path, *(path for nested in containers.values() for path in nested)]
        now = {path: count for path in paths if (count := self._cgroups.throttling(path) or self._last.get(path))}
        # Growth is added up, so that a restarted container does not take its count with it.
        growth = {
            path: max(0, count.seconds - (self._last[path].seconds if path in self._last else 0))
            for path, count in now.items()
        }
        self._last = now
        of_pod = growth.get(self._path, 0)
        own = {
            name: max(growth.get(path, 0) for path in nested) for name, nested in containers.items() if nested[0] in now
        }
        self._pod_seconds += max(of_pod, sum(own.values()))
        unseen = 0 if any(count.by_any_quota for count in now.values()) else of_pod
        self._by_container = {name: self._by_container.get(name, 0) + max(own[name], unseen) for name in own}
        return (self._pod_seconds if now else None), self._by_container
