"""The parts that all objects on the API server share."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")

# Accept headers that spare both sides everything but metadata
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Meta(msgspec.Struct, rename="camel", gc=False):
    name: str
    uid: str
    resource_version: str
    namespace: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    creation_timestamp: str = ""
    deletion_timestamp: str | None = None


class Stub(msgspec.Struct, gc=False):
    """An object of which only the metadata was asked for."""

    metadata: Meta


class ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str
    remaining_item_count: int = 0
    continue_token: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct, Generic[T]):
    metadata: ListMeta
    items: list[T] | None = None


class WatchEvent(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Failure(msgspec.Struct):
    message: str


Body = Mapping[str, Any]


class ObjectFacts(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """The few facts kept of an object."""

    key: str
    uid: str
    version: int


def key_of(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def identity(body: Body) -> dict[str, Any]:
    """The fields of `ObjectFacts`, for this object."""
    meta = body["metadata"]
    key = key_of(meta.get("namespace", ""), meta["name"])
    return {"key": key, "uid": meta["uid"], "version": int(meta["resourceVersion"])}


def failure_message(reply: bytes | bytearray) -> str:
    try:
        return msgspec.json.decode(reply, type=_Failure).message
    except msgspec.DecodeError:
        return reply[:200].decode(errors="replace").strip()
