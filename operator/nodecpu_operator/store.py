"""What the operator remembers of one watched collection."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from nodecpu_core.kube.client import ApiError, KubeClient
from nodecpu_core.kube.objects import Body, ObjectFacts, Stub, key_of

T = TypeVar("T", bound=ObjectFacts)


class Store(Generic[T]):
    """Calls `on_change` with a key whenever the facts kept under it change."""

    def __init__(self, path: str, extract: Callable[[Body], T]) -> None:
        self.path = path
        self.extract = extract
        self.items: dict[str, T] = {}
        self.on_change: Callable[[str], None] = lambda key: None

    def receive(self, event: str | None, item: T) -> None:
        """Take a watch event. Its type is None for an object from a list, which is always believed."""
        known = self.items.get(item.key)
        if event == "DELETED":
            if known and known.uid == item.uid:
                self._drop(item.key)
        elif known is None or event is None or item.version >= known.version:
            self.items[item.key] = item
            if known is None or msgspec.structs.replace(known, version=item.version) != item:
                self.on_change(item.key)

    def written(self, item: T) -> None:
        """Take the result of our own write, without waiting for the watch to echo it."""
        known = self.items.get(item.key)
        if known and known.uid == item.uid and known.version < item.version:
            self.items[item.key] = item

    async def refresh(self, kube: KubeClient, name: str) -> None:
        """Ask the API server itself about one cluster-scoped object."""
        known = self.items.get(name)
        try:
            self.receive("MODIFIED", self.extract(await kube.get(f"{self.path}/{name}", dict)))
        except ApiError as error:
            if error.status != 404:
                raise
            if known:
                self.receive("DELETED", known)

    async def complete(self, kube: KubeClient) -> bool:
        """Say whether every object is here, and drop those that were deleted while the watch was down."""
        count = await kube.count(self.path)
        if len(self.items) > count:
            gone = dict(self.items)
            async for page in kube.pages(self.path, Stub):
                for stub in page.items or []:
                    gone.pop(key_of(stub.metadata.namespace, stub.metadata.name), None)
            for item in gone.values():
                self.receive("DELETED", item)
        return len(self.items) >= count

    def _drop(self, key: str) -> None:
        del self.items[key]
        self.on_change(key)
