"""The parts of a Pod that nodecpu reads. Decoding skips the rest."""

import re
from datetime import datetime
from typing import Any

import msgspec

from nodecpu_core.kube.objects import Meta

_STATIC_POD_HASH = re.compile("[0-9a-f]{32}")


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


class PodSpec(_Part):
    containers: list[Container]
    init_containers: list[Container] = []
    node_name: str = ""
    host_network: bool = False
    resources: dict[str, Any] = {}


class RunningState(_Part):
    started_at: datetime | None = None


class ContainerState(_Part):
    running: RunningState | None = None


class ContainerStatus(_Part):
    name: str
    ready: bool = False
    container_id: str = msgspec.field(default="", name="containerID")
    state: ContainerState = msgspec.field(default_factory=ContainerState)
    resources: dict[str, Any] | None = None


class PodStatus(_Part):
    phase: str = ""
    pod_ip: str = msgspec.field(default="", name="podIP")
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []
    resources: dict[str, Any] = {}


class PodOwner(_Part):
    kind: str
    name: str
    controller: bool = False


class PodMeta(Meta):
    owner_references: list[PodOwner] = []


class Pod(_Part):
    metadata: PodMeta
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
    def static_hash(self) -> str | None:
        """What names a static pod's cgroup, in place of its UID."""
        stated = self.metadata.annotations.get("kubernetes.io/config.hash", "")
        return stated if _STATIC_POD_HASH.fullmatch(stated) else None

    @property
    def cgroup_id(self) -> str:
        """The name by which its node's agent knows it."""
        return self.static_hash or self.metadata.uid

    def port_named(self, name: str) -> int | None:
        ports = (port for container in self.spec.containers for port in container.ports)
        return next((port.container_port for port in ports if port.name == name), None)
