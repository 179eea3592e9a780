"""The parts of a Pod that a monitor needs. Decoding skips the rest."""

import hashlib
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from nodecpu_core.kube.objects import Meta

_TEMPLATE_LABELS = ("pod-template-hash", "rollouts-pod-template-hash", "controller-revision-hash")
_STATIC_POD_HASH = re.compile("[0-9a-f]{32}")
_MESH_PROXIES = frozenset({"istio-proxy", "linkerd-proxy", "consul-dataplane", "kuma-sidecar"})


class _Part(msgspec.Struct, rename="camel", gc=False):
    pass


class Port(_Part):
    container_port: int
    name: str | None = None
    protocol: str = "TCP"


class Container(_Part):
    name: str
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    resources: dict[str, Any] = {}
    ports: list[Port] = []
    restart_policy: str | None = None

    @property
    def is_native_sidecar(self) -> bool:
        """Meaningful only for an init container."""
        return self.restart_policy == "Always"

    @property
    def is_mesh_proxy(self) -> bool:
        return self.name in _MESH_PROXIES


class PodSpec(_Part):
    containers: list[Container]
    init_containers: list[Container] = []
    node_name: str = ""
    host_network: bool = False
    resources: dict[str, Any] = {}


class Running(_Part):
    started_at: datetime | None = None


class State(_Part):
    running: Running | None = None


class ContainerStatus(_Part):
    name: str
    ready: bool = False
    container_id: str = msgspec.field(default="", name="containerID")
    state: State = msgspec.field(default_factory=State)
    resources: dict[str, Any] | None = None


class PodStatus(_Part):
    phase: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []
    resources: dict[str, Any] = {}


class Pod(_Part):
    metadata: Meta
    spec: PodSpec
    status: PodStatus

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def running(self) -> bool:
        """A pod that has ended keeps its address in its status, although another pod may have it by now."""
        return self.status.phase == "Running" and self.metadata.deletion_timestamp is None

    @property
    def ready(self) -> bool:
        return all(container.ready for container in self.status.container_statuses)

    @property
    def cgroup_id(self) -> str:
        """The name by which its node's agent knows it."""
        static = self.metadata.annotations.get("kubernetes.io/config.hash", "")
        return static if _STATIC_POD_HASH.fullmatch(static) else self.metadata.uid

    @property
    def revision(self) -> str:
        """Equal for pods that run the same code, such as those of one ReplicaSet or of one CronJob's Jobs."""
        for label in _TEMPLATE_LABELS:
            if label in self.metadata.labels:
                return self.metadata.labels[label]
        code = [(each.image, each.command, each.args, each.resources) for each in self.spec.containers]
        return hashlib.sha256(msgspec.json.encode(code, order="sorted")).hexdigest()[:10]

    @property
    def meshed(self) -> bool:
        return self.metadata.annotations.get("ambient.istio.io/redirection") == "enabled" or any(
            container.is_mesh_proxy for container in self.all_containers()
        )

    def all_containers(self) -> list[Container]:
        return self.spec.containers + self.spec.init_containers

    def lasting_containers(self) -> list[Container]:
        """Those that run for as long as the pod does."""
        return self.spec.containers + [each for each in self.spec.init_containers if each.is_native_sidecar]

    def container(self, name: str | None) -> Container | None:
        return next((each for each in self.lasting_containers() if each.name == name), None) if name else None

    def find_port(self, port: int | str | None) -> tuple[int | None, str | None]:
        """The port's number, and the container that declares it."""
        if isinstance(port, str) and port.isdecimal() and 0 < int(port) < 2**16:
            port = int(port)  # Quoted in the YAML. No port's name is all digits.
        for container in self.all_containers():
            for declared in container.ports:
                if port is not None and port in (declared.container_port, declared.name):
                    return declared.container_port, container.name
        return (port if isinstance(port, int) else None), None

    def container_status(self, name: str | None) -> ContainerStatus | None:
        statuses = self.status.container_statuses + self.status.init_container_statuses
        return next((status for status in statuses if status.name == name), None)

    def is_down(self, container: str) -> bool:
        status = self.container_status(container)
        return status is not None and status.state.running is None

    def age_seconds(self, containers: Iterable[str], now: float) -> float:
        """The time since the last of these containers started."""
        starts = [datetime.fromisoformat(self.metadata.creation_timestamp).timestamp()]
        for status in filter(None, map(self.container_status, containers)):
            if status.state.running and status.state.running.started_at:
                starts.append(status.state.running.started_at.timestamp())
        return max(0.0, now - max(starts))
