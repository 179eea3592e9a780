"""A few facts about each Node, profile or monitor. Whole objects would not fit in memory."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_core.kube.objects import ObjectFacts

T = TypeVar("T", bound=ObjectFacts)


class ObjectCache(Generic[T]):
    """Calls each of `listeners` with a key whenever the facts kept under it change."""

    def __init__(self, path: str, decode: Callable[[msgspec.Raw], T]) -> None:
        self.path = path
        self._decode = decode
        self._unlisted: set[str] = set()
        self.items: dict[str, T] = {}
        self.listeners: list[Callable[[str], None]] = []

    def begin_list(self) -> None:
        self._unlisted = set(self.items)

    def take(self, event: str | None, body: msgspec.Raw) -> None:
        self.receive(event, self._decode(body))

    def end_list(self) -> None:
        for key in self._unlisted & self.items.keys():
            self._change(key, None)
        self._unlisted = set()

    def receive(self, event: str | None, item: T) -> None:
        """Take a watch event. Its type is None for an object from a list, which is always believed."""
        known = self.items.get(item.key)
        self._unlisted.discard(item.key)
        if event == "DELETED":
            if known and known.uid == item.uid:
                self._change(item.key, None)
        elif known is None or event is None or item.version >= known.version:
            if known and (same := msgspec.structs.replace(known, version=item.version)) == item:
                self.items[item.key] = same
            else:
                self._change(item.key, item)

    def written(self, item: T) -> None:
        """Take the result of our own write, without waiting for the watch to echo it."""
        known = self.items.get(item.key)
        if known and known.uid == item.uid and known.version < item.version:
            self.items[item.key] = item

    async def refresh(self, kube: KubeClient, name: str) -> None:
        """Ask the API server itself about one cluster-scoped object."""
        known = self.items.get(name)
        try:
            self.take("MODIFIED", await kube.get(f"{self.path}/{name}", msgspec.Raw))
        except ApiError as error:
            if error.status != 404:
                raise
            if known:
                self.receive("DELETED", known)

    def _change(self, key: str, item: T | None) -> None:
        if item:
            self.items[key] = item
        else:
            del self.items[key]
        for listener in self.listeners:
            listener(key)
