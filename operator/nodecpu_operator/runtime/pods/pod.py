"""A pod as the operator keeps it. There are 150,000, so replicas share a template and the rest is packed."""

from collections.abc import Iterable, Sequence

import msgspec

# Enough of a container's ID to tell it from any other in its pod.
CONTAINER_ID_LENGTH = 10


class _Packed(msgspec.Struct, frozen=True, array_like=True, gc=False):
    pass


class DeclaredPort(_Packed, frozen=True):
    number: int
    name: str | None
    is_tcp: bool


class ContainerLayout(_Packed, frozen=True):
    name: str
    ports: tuple[DeclaredPort, ...]
    request_cores: float
    limit_cores: float
    """With `request_cores`: as in force after any resize, or 0 where there is none."""
    is_mesh_proxy: bool


class PodLayout(_Packed, frozen=True):
    revision: str = ""
    """Equal for pods that run the same code, such as those of one ReplicaSet or of one CronJob's Jobs."""
    containers: tuple[ContainerLayout, ...] = ()
    """Those that run for as long as the pod does."""
    total_request_cores: float = 0
    pod_level_request_cores: float = 0
    pod_level_limit_cores: float = 0
    host_network: bool = False
    meshed: bool = False
    annotated_port: str = ""
    annotated_path: str = "/metrics"
    """With `annotated_port`: from the `prometheus.io/` annotations."""

    def container(self, name: str | None) -> ContainerLayout | None:
        for each in self.containers:
            if each.name == name:
                return each
        return None

    def find_port(self, port: int | str | None) -> tuple[int | None, str | None]:
        """The port's number, and the container that declares it."""
        if isinstance(port, str) and port.isdecimal() and 0 < int(port) < 2**16:
            port = int(port)  # Quoted in the YAML. No port's name is all digits.
        for container in self.containers:
            for declared in container.ports:
                if port is not None and port in (declared.number, declared.name):
                    return declared.number, container.name
        return (port if isinstance(port, int) else None), None

    def request_cores(self, container: str | None) -> float:
        """The request of one container, or else of the whole pod. It is 0 where there is none."""
        own = self.container(container)
        return (own.request_cores or self.pod_level_request_cores) if own else self.total_request_cores

    def limit_cores(self, workers: Sequence[str]) -> float | None:
        """The limit to edit. The quota of the pod's cgroup is a sum that no manifest holds, so it is never given."""
        own = self.container(workers[0]) if len(workers) == 1 else None
        return (own.limit_cores if own else 0) or self.pod_level_limit_cores or None


class PodTemplate(msgspec.Struct, eq=False, gc=False):
    """What replicas share."""

    owner: str
    """As `ReplicaSet/api-7d9f`, or empty."""
    label_lines: str
    """Each label as `key=value` between newlines, so that one is found without parsing the rest."""
    layout: PodLayout
    pods: int = 0

    @property
    def labels(self) -> dict[str, str]:
        return dict(line.split("=") for line in self.label_lines.split())


def label_lines(labels: Iterable[tuple[str, str]]) -> str:
    return "".join([f"\n{key}={value}" for key, value in labels]) + "\n"


class ContainerRun(_Packed, frozen=True):
    id: str
    running: bool
    started_at: int


class PodFlag(_Packed, frozen=True):
    """Our label and annotations."""

    cause: str | None
    evidence: str | None
    monitor: str | None


class PodState(_Packed, frozen=True):
    uid: str
    version: int
    ip: str
    created_at: int
    ready: bool
    runs: dict[str, ContainerRun]
    static_hash: str | None
    flag: PodFlag | None

    @property
    def cgroup_id(self) -> str:
        """The name by which its node's agent knows it."""
        return self.static_hash or self.uid

    def is_down(self, container: str) -> bool:
        return container in self.runs and not self.runs[container].running

    def age_seconds(self, containers: Iterable[str], now: float) -> float:
        """The time since the last of these containers started."""
        starts = [self.runs[name].started_at for name in containers if name in self.runs]
        return max(0.0, now - max([self.created_at, *starts]))


_encode = msgspec.msgpack.Encoder().encode
_unpack_state = msgspec.msgpack.Decoder(PodState).decode


def pack(value: msgspec.Struct) -> bytes:
    """A copy, because the encoder's own result keeps up to half as much again in spare room."""
    return bytes(memoryview(_encode(value)))


class CachedPod(msgspec.Struct, frozen=True, eq=False, gc=False):
    name: str
    node: str
    running: bool
    """One that is not is kept only until its flag is cleared."""
    template: PodTemplate
    packed_state: bytes

    def state(self) -> PodState:
        return _unpack_state(self.packed_state)

    def is_same_pod(self, other: "CachedPod | None") -> bool:
        """A StatefulSet's pod is replaced under the same name."""
        return self is other or (other is not None and self.state().uid == other.state().uid)
