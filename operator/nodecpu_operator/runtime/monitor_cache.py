"""What the operator keeps of each ProcessingTimeMonitor. Tenants decide how many there are, and how large."""

import logging
import zlib
from typing import Literal

import msgspec
from pydantic import ValidationError

from nodecpu_core.api_paths import MONITORS
from nodecpu_core.kube.objects import Meta, ObjectFacts, key_of
from nodecpu_core.verdict import MonitorStatus
from nodecpu_operator.runtime.budget import MIB, Budget
from nodecpu_operator.runtime.object_cache import ObjectCache
from nodecpu_operator.runtime.repeat_log import RepeatLog

MAX_SPEC_BYTES = 64 * 1024
NAMESPACE_SPEC_BYTES = 4 * MIB
_ALL_SPEC_BYTES = 16 * MIB
# Well above the number that can run, so that those beyond it can still be told why they do not.
_ALL_MONITORS, _NAMESPACE_MONITORS = 20_000, 4_000
# Several times the longest that the operator writes.
_MAX_STATUS_BYTES = 64 * 1024


class MonitorFacts(ObjectFacts, frozen=True, kw_only=True):
    namespace: str
    name: str
    generation: int
    spec_json: bytes
    spec_left_out: Literal["too large", "no room"] | None = None
    packed_status: bytes
    """Empty where it has none that can be read."""

    @property
    def status(self) -> MonitorStatus:
        return unpack_status(self.packed_status) if self.packed_status else MonitorStatus()


class _StoredMonitor(msgspec.Struct):
    metadata: Meta
    spec: msgspec.Raw = msgspec.Raw(b"null")
    status: msgspec.Raw = msgspec.Raw(b"null")


def pack_status(status: MonitorStatus) -> bytes:
    """A quarter of its size, and equal for equal statuses."""
    return zlib.compress(status.model_dump_json(exclude_none=True).encode())


def unpack_status(packed: bytes) -> MonitorStatus:
    return MonitorStatus.model_validate_json(zlib.decompress(packed))


def _monitor_facts(body: msgspec.Raw) -> MonitorFacts:
    monitor = msgspec.json.decode(body, type=_StoredMonitor)
    meta, fits = monitor.metadata, len(monitor.spec) <= MAX_SPEC_BYTES
    try:
        packed_status = pack_status(MonitorStatus.model_validate_json(bytes(monitor.status)[:_MAX_STATUS_BYTES]))
    except ValidationError:
        packed_status = b""
    return MonitorFacts(
        key=key_of(meta.namespace, meta.name),
        uid=meta.uid,
        version=int(meta.resource_version),
        namespace=meta.namespace,
        name=meta.name,
        generation=meta.generation,
        spec_json=bytes(monitor.spec) if fits else b"",
        spec_left_out=None if fits else "too large",
        packed_status=packed_status,
    )


class MonitorCache(ObjectCache[MonitorFacts]):
    def __init__(self) -> None:
        super().__init__(MONITORS, _monitor_facts)
        self._spec_bytes = Budget(_ALL_SPEC_BYTES, NAMESPACE_SPEC_BYTES)
        self._count = Budget(_ALL_MONITORS, _NAMESPACE_MONITORS)
        self._failures_log = RepeatLog(logging.getLogger(__name__))

    def _change(self, key: str, item: MonitorFacts | None) -> None:
        namespace, known = key.partition("/")[0], self.items.get(key)
        if not self._count.try_to_take(namespace, (item is not None) - (known is not None)):
            limits = f"{_NAMESPACE_MONITORS:,} in a namespace and {_ALL_MONITORS:,} in all"
            self._failures_log.report("Monitor %s is ignored: there is room for %s", key, limits)
            return
        held = len(known.spec_json) if known else 0
        if not (item and self._spec_bytes.try_to_take(namespace, len(item.spec_json) - held)):
            self._spec_bytes.give_back(namespace, held)
            item = item and msgspec.structs.replace(item, spec_json=b"", spec_left_out="no room")
        super()._change(key, item)
