"""Keeps each pod's last snapshot, and makes a window from it and the next. No I/O."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

import msgspec

from nodecpu_core.monitor import MonitorSpec
from nodecpu_core.units import TimeUnit
from nodecpu_core.window import Window
from nodecpu_operator.runtime.budget import Budget
from nodecpu_operator.runtime.pods.pod import CachedPod, PodState, pack
from nodecpu_operator.sampling import snapshots
from nodecpu_operator.sampling.continuity import Continuity
from nodecpu_operator.sampling.memory import kind_bytes_of, no_room_for_kinds
from nodecpu_operator.sampling.snapshots import PodFigures, Snapshot
from nodecpu_operator.sampling.sources.agents import NodeSample
from nodecpu_operator.sampling.sources.reading import Reading, SourceError, family_name
from nodecpu_operator.sampling.unit_choice import UnitChoice
from nodecpu_operator.sampling.workers import Workers

_MAX_GAP_WINDOWS = 5
# Prometheus may scrape less often than the window passes, and forgets a series after this long.
_MAX_GAP_SECONDS = 300
_WINDOWS_FOR_A_FIRST_MESSAGE = 10
_unpack = msgspec.msgpack.Decoder(Snapshot).decode
_unpack_measured = msgspec.msgpack.Decoder(PodFigures).decode


class _FollowedPod(msgspec.Struct, gc=False):
    packed_snapshot: bytes
    kind_bytes: int
    continuity: Continuity


@dataclass(slots=True)
class _RoundSoFar:
    """What is kept of a round's readings, each of which is dropped as soon as it has made its window."""

    measured: dict[CachedPod, bytes] = field(default_factory=dict)
    kinds: int = 0
    any_reading: bool = False
    any_message: bool = False
    stated_units: set[TimeUnit] = field(default_factory=set)
    longest_bounds: tuple[float, ...] = ()
    absent_labels: set[str] | None = None

    def note(self, reading: Reading) -> None:
        self.kinds += len(reading.kinds)
        self.any_reading = True
        self.any_message = self.any_message or any(count for count, _ in reading.kinds.values())
        if reading.stated_unit:
            self.stated_units.add(reading.stated_unit)
        if len(reading.bounds) > len(self.longest_bounds) and not reading.native:
            self.longest_bounds = reading.bounds
        if reading.series and self.absent_labels is None:
            self.absent_labels = set(reading.absent_labels)
        elif reading.series and self.absent_labels:
            self.absent_labels.intersection_update(reading.absent_labels)


class WindowMaker:
    """In each round: `take` each pod's reading as it comes, and then `finish`."""

    def __init__(self, workload: str, spec: MonitorSpec, kind_bytes: Budget) -> None:
        self._workload = workload
        self._namespace = workload.partition("/")[0]
        self._metric = spec.metric
        self._kind_bytes = kind_bytes
        self._max_gap_seconds = max(_MAX_GAP_SECONDS, _MAX_GAP_WINDOWS * spec.window_seconds)
        self._followed: dict[str, _FollowedPod] = {}
        self._units = UnitChoice(spec.metric)
        self._round = _RoundSoFar()
        self._windows_without_messages = 0
        self._absent_labels: list[str] = []
        self._usual_bounds: tuple[float, ...] = ()
        self.workers = Workers(spec)

    @property
    def kinds_in_round(self) -> int:
        return self._round.kinds

    def forget(self, pods: Collection[str] | None = None) -> None:
        """By default, all of them."""
        for name in list(self._followed) if pods is None else pods:
            if followed := self._followed.pop(name, None):
                self._kind_bytes.give_back(self._namespace, followed.kind_bytes)

    def take(
        self, pod: CachedPod, state: PodState, reading: Reading, node: NodeSample | None, now: float
    ) -> SourceError | None:
        """Returns what has lately kept the pod from being judged, although its metric can be read."""
        self._round.note(reading)
        after, followed = snapshots.snapshot(state, reading, node), self._followed.get(pod.name)
        before = followed and self._unpacked(followed.packed_snapshot)
        if followed and before and before.reading.at == reading.at:
            return followed.continuity.problem
        packed = self._packed(after)
        extra = kind_bytes_of(packed, len(reading.kinds))
        more = extra - (followed.kind_bytes if followed else 0)
        if more and not self._kind_bytes.try_to_take(self._namespace, more):
            return no_room_for_kinds()
        if not (followed and before):
            self._followed[pod.name] = _FollowedPod(packed, extra, Continuity())
            return None
        followed.packed_snapshot, followed.kind_bytes = packed, extra
        if measured := self._measure(pod, state, before, after, followed.continuity, now):
            measured.exclusive_cpus = bool(node and after.cpu and node.pods[state.cgroup_id].exclusive_cpus)
            self._round.measured[pod] = pack(measured)
        return followed.continuity.problem

    def _packed(self, snapshot: Snapshot) -> bytes:
        """Replicas have the same buckets, whose bounds are a quarter of a snapshot."""
        bounds = snapshot.reading.bounds
        self._usual_bounds = self._usual_bounds or bounds
        snapshot.reading.bounds = () if bounds == self._usual_bounds else bounds
        packed, snapshot.reading.bounds = pack(snapshot), bounds
        return packed

    def _unpacked(self, packed: bytes) -> Snapshot:
        snapshot = _unpack(packed)
        if snapshot.reading.buckets and not snapshot.reading.bounds:
            snapshot.reading.bounds = self._usual_bounds
        return snapshot

    def _measure(
        self, pod: CachedPod, state: PodState, before: Snapshot, after: Snapshot, continuity: Continuity, now: float
    ) -> PodFigures | None:
        layout = pod.template.layout
        if len(layout.containers) == 1:
            workers = watched = [layout.containers[0].name]
        else:
            self.workers.observe(snapshots.container_cpu_seconds(before, after))
            workers, serving = self.workers.of(layout, state), layout.find_port(self._metric.port)[1]
            watched = [*workers, serving] if serving else workers
        interruption = snapshots.interruption(before, after, state, watched, self._max_gap_seconds)
        if not continuity.admit(interruption, any_container_restarted=before.container_ids != after.container_ids):
            return None
        measured = snapshots.measure(before, after, layout, workers)
        measured.age_seconds = round(state.age_seconds(workers, now))
        return measured

    def finish(self, now: float) -> list[Window]:
        """The round's windows that may be judged, without what is known of their nodes."""
        ended, self._round = self._round, _RoundSoFar()
        windows = [
            Window(
                workload=self._workload,
                pod=pod.name,
                revision=pod.template.layout.revision,
                node=pod.node,
                time=now,
                **msgspec.structs.asdict(_unpack_measured(ended.measured.pop(pod))),
            )
            for pod in sorted(ended.measured, key=attrgetter("name"))
        ]
        self.workers.end_window()
        self._units.observe(ended.stated_units, ended.longest_bounds[:-1], windows)
        silent = ended.any_reading and not ended.any_message
        self._windows_without_messages = self._windows_without_messages + 1 if silent else 0
        self._absent_labels = sorted(ended.absent_labels or ())
        for window in windows:
            self._units.convert_to_seconds(window)
        return windows

    def metric_problems(self) -> Iterator[SourceError]:
        """What is amiss with the metric on all the pods together."""
        if self._windows_without_messages >= _WINDOWS_FOR_A_FIRST_MESSAGE:
            fix = "send the pods work, or set metric.name to the metric that times it"
            yield SourceError("NoMessages", f"No pod has yet recorded a message in {family_name(self._metric)}; {fix}")
        if labels := " or ".join(self._absent_labels):
            problem = f"No series of {family_name(self._metric)} has the label {labels}"
            yield SourceError("LabelNotFound", f"{problem}, so it tells no kinds of job apart; correct metric.groupBy")
        if unit := self._units.problem:
            yield unit
