"""Tells the containers that do a pod's work from the exporters and proxies beside them. No I/O."""

from collections.abc import Iterable

from nodecpu_core.monitor import MonitorSpec
from nodecpu_operator.runtime.pods.pod import CachedPod, PodLayout, PodState
from nodecpu_operator.sampling.sources.reading import SourceError

# A container that uses less than this share of the CPU time is no worker, even if it serves the metric.
_WORKER_SHARE = 0.1
_KEPT_EACH_WINDOW = 0.9


class Workers:
    """Goes by container names over all of a monitor's pods, so that peers agree and one restart changes nothing."""

    def __init__(self, spec: MonitorSpec) -> None:
        self._spec = spec
        self._cpu_seconds: dict[str, float] = {}
        self._seen: set[str] = set()
        self._busy: list[str] = []

    def observe(self, used: Iterable[tuple[str, float]]) -> None:
        """Take one pod's CPU seconds in this window, each with its container's name."""
        for name, seconds in used:
            self._cpu_seconds[name] = self._cpu_seconds.get(name, 0) + seconds
            self._seen.add(name)

    def end_window(self) -> None:
        if self._seen:
            self._cpu_seconds = {name: _KEPT_EACH_WINDOW * self._cpu_seconds[name] for name in self._seen}
            self._seen = set()

    def of(self, layout: PodLayout, state: PodState) -> list[str]:
        """Their names. Until CPU use tells the containers apart, any of them may be a worker."""
        if named := layout.container(self._spec.container):
            return [named.name]
        serving, containers = layout.find_port(self._spec.metric.port)[1], layout.containers
        # A mesh proxy can be as busy as the worker, and often serves the worker's metrics as well as its own.
        names = [each.name for each in containers if not each.is_mesh_proxy] or [each.name for each in containers]
        total = sum(self._cpu_seconds.get(name, 0) for name in names)
        if not total:
            return [name for name in names if not state.is_down(name)] or names
        # A worker stays one down to half the share, so that the counters' scope does not flap.
        least = {name: _WORKER_SHARE * total / (2 if name in self._busy else 1) for name in names}
        self._busy = busy = [name for name in names if self._cpu_seconds.get(name, 0) >= least[name]]
        return [serving] if serving in busy else busy or names

    def problems(self, pods: Iterable[CachedPod]) -> list[SourceError]:
        named = self._spec.container
        lacking = [pod for pod in pods if not pod.template.layout.container(named)] if named else []
        pod = min(lacking, key=lambda pod: pod.name, default=None)
        if pod is None:
            return []
        names = ", ".join(each.name for each in pod.template.layout.containers)
        problem = f"Pod {pod.name} runs no container named {named}, so its worker is chosen by CPU use"
        return [SourceError("ContainerNotFound", f"{problem}; set spec.container to one of: {names}")]
