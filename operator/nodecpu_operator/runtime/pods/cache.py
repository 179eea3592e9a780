"""Every running pod, indexed by node and by owner, within a budget of memory."""

import sys
from collections.abc import Callable, Iterable
from functools import lru_cache

import msgspec

from nodecpu_core import names
from nodecpu_core.api_paths import PODS
from nodecpu_core.kube.objects import key_of
from nodecpu_core.kube.pods import Pod
from nodecpu_operator.runtime.budget import MIB, Budget
from nodecpu_operator.runtime.pods import trimming
from nodecpu_operator.runtime.pods.pod import CachedPod, PodLayout, PodTemplate, label_lines, pack

ALL_BYTES = 192 * MIB
MAX_TEMPLATE_BYTES = 32 * 1024
# What the objects and their entries in the indexes take, besides their text.
_POD_BYTES, _TEMPLATE_BYTES, _CONTAINER_BYTES, _PORT_BYTES = 400, 400, 250, 120

_decode = msgspec.json.Decoder(Pod).decode
_TemplateKey = tuple[str, str, PodLayout]
_OVERSIZED: _TemplateKey = ("", "", PodLayout())


class NamespacePods:
    def __init__(self) -> None:
        self.by_name: dict[str, CachedPod] = {}
        self.by_owner: dict[str, dict[str, CachedPod]] = {}
        self.templates: dict[_TemplateKey, PodTemplate] = {}
        self.flagged: dict[str, str] = {}
        """Each flagged pod, with the monitor that its flag names."""
        self.flagged_by: dict[str, set[str]] = {}
        self.oversized: set[str] = set()
        """Pods whose template is too large to keep, so that nothing can select them."""
        self.revision = 0
        """Changes whenever a template is added."""


class PodCache:
    """Calls each of `flag_listeners` with a pod's key whenever a pod that has or had a flag changes."""

    path = PODS

    def __init__(self, own_namespace: str) -> None:
        self._own_namespace = own_namespace
        self._bytes = Budget(ALL_BYTES)
        self._namespaces: dict[str, NamespacePods] = {}
        self._by_node: dict[str, dict[CachedPod, str]] = {}
        self._unlisted: set[CachedPod] = set()
        self._revision = 0
        self._short_of_room: set[str] = set()
        self.flag_listeners: list[Callable[[str], None]] = []

    def __len__(self) -> int:
        return sum(len(pods.by_name) for pods in self._namespaces.values())

    def namespace(self, name: str) -> NamespacePods:
        return self._namespaces.get(name) or NamespacePods()

    def on_node(self, node: str, namespace: str) -> Iterable[CachedPod]:
        return (pod for pod, home in self._by_node.get(node, {}).items() if home == namespace and pod.running)

    def flagged(self) -> list[str]:
        return [key_of(namespace, name) for namespace, pods in self._namespaces.items() for name in pods.flagged]

    def is_short_of_room(self, namespace: str) -> bool:
        return namespace in self._short_of_room

    def has_room_for_those_left_out(self) -> bool:
        """Says so once, since only a new list can bring them back."""
        roomy = {name for name in self._short_of_room if self._bytes.allows(name, ALL_BYTES // 32)}
        self._short_of_room -= roomy
        return bool(roomy)

    def begin_list(self) -> None:
        self._unlisted = {pod for pods in self._by_node.values() for pod in pods}

    def end_list(self) -> None:
        for pod in list(self._unlisted):
            self._replace(self._by_node[pod.node][pod], pod.name, None)
        self._unlisted = set()

    def take(self, event: str | None, body: msgspec.Raw) -> None:
        pod = _decode(body)
        # Flags on a pod that is being deleted go with it.
        wanted = event != "DELETED" and (pod.running or (trimming.flag_of(pod) and not pod.metadata.deletion_timestamp))
        self._replace(sys.intern(pod.metadata.namespace), pod.name, pod if wanted else None)

    def _replace(self, namespace: str, name: str, pod: Pod | None) -> None:
        pods = self._namespaces.get(namespace) or self._namespaces.setdefault(namespace, NamespacePods())
        old, had_flag = pods.by_name.get(name), name in pods.flagged
        new = pod and self._admit(namespace, pods, pod, old)
        if old:
            self._remove(namespace, pods, old)
        if new:
            self._add(namespace, pods, new)
        if pod and new and (flag := trimming.flag_of(pod)):
            pods.flagged[new.name] = monitor = flag.monitor or ""
            pods.flagged_by.setdefault(monitor, set()).add(new.name)
        if not pods.by_name:
            del self._namespaces[namespace]
        if had_flag or name in pods.flagged:
            for listener in self.flag_listeners:
                listener(key_of(namespace, name))

    def _admit(self, namespace: str, pods: NamespacePods, pod: Pod, old: CachedPod | None) -> CachedPod | None:
        """Trim the pod, and take the memory that it needs."""
        key = trimming.owner_of(pod), label_lines(pod.metadata.labels.items()), trimming.layout_of(pod)
        if _template_bytes(*key) > MAX_TEMPLATE_BYTES:
            key = _OVERSIZED
        template = pods.templates.get(key) or PodTemplate(key[0], key[1], _shared(key[2]))
        running, state = pod.running and key is not _OVERSIZED, pack(trimming.state_of(pod, template.layout))
        new = CachedPod(old.name if old else pod.name, sys.intern(pod.spec.node_name), running, template, state)
        needed = _pod_bytes(new) + (0 if template.pods else _template_bytes(*key))
        grown = needed - (_pod_bytes(old) if old else 0)
        if grown > 0 and namespace != self._own_namespace and not self._bytes.allows(namespace, grown):
            # Being flagged, or restarting, may take a pod past its namespace's share.
            stays = old and _is_same_but_for_flag(old.template, template) and self._bytes.free - grown > ALL_BYTES // 8
            if not stays:
                self._short_of_room.add(namespace)
                return None
        self._bytes.take(namespace, needed)
        if not template.pods:
            pods.templates[template.owner, template.label_lines, template.layout] = template
            pods.revision = self._revision = self._revision + 1
        template.pods += 1
        return new

    def _add(self, namespace: str, pods: NamespacePods, pod: CachedPod) -> None:
        pods.by_name[pod.name] = pod
        pods.by_owner.setdefault(pod.template.owner, {})[pod.name] = pod
        self._by_node.setdefault(pod.node, {})[pod] = namespace
        if not pod.template.label_lines:
            pods.oversized.add(pod.name)

    def _remove(self, namespace: str, pods: NamespacePods, pod: CachedPod) -> None:
        template = pod.template
        del pods.by_name[pod.name], pods.by_owner[template.owner][pod.name], self._by_node[pod.node][pod]
        if not pods.by_owner[template.owner]:
            del pods.by_owner[template.owner]
        if not self._by_node[pod.node]:
            del self._by_node[pod.node]
        if (monitor := pods.flagged.pop(pod.name, None)) is not None:
            pods.flagged_by[monitor].remove(pod.name)
            if not pods.flagged_by[monitor]:
                del pods.flagged_by[monitor]
        pods.oversized.discard(pod.name)
        self._unlisted.discard(pod)
        self._bytes.give_back(namespace, _pod_bytes(pod))
        template.pods -= 1
        if not template.pods:
            del pods.templates[key := (template.owner, template.label_lines, template.layout)]
            self._bytes.give_back(namespace, _template_bytes(*key))


@lru_cache(maxsize=128)
def _shared(layout: PodLayout) -> PodLayout:
    """The pods of a StatefulSet differ in their labels alone."""
    return layout


def _is_same_but_for_flag(old: PodTemplate, new: PodTemplate) -> bool:
    no_flag = {names.UNEVEN_CPU: ""}
    return (old.owner, old.layout, old.labels | no_flag) == (new.owner, new.layout, new.labels | no_flag)


def _pod_bytes(pod: CachedPod) -> int:
    return _POD_BYTES + len(pod.name) + len(pod.packed_state)


def _template_bytes(owner: str, labels: str, layout: PodLayout) -> int:
    containers = sum([_CONTAINER_BYTES + _PORT_BYTES * len(each.ports) for each in layout.containers])
    return _TEMPLATE_BYTES + len(owner) + len(labels) + len(layout.annotated_path) + containers
