"""Shares out something finite, such as bytes of memory, among namespaces."""

from collections import Counter

MIB = 2**20
# A namespace may hold this many times what is still free. However many are greedy, some is left for a small one.
_TIMES_FREE = 2


class Budget:
    def __init__(self, total: int, most_for_a_namespace: int | None = None) -> None:
        self.free = total
        self._most_for_a_namespace = most_for_a_namespace or total
        self._held: Counter[str] = Counter()

    def room_for(self, namespace: str) -> int:
        """How much more it may take."""
        return max(0, self._headroom(namespace))

    def allows(self, namespace: str, more: int) -> bool:
        return more <= self._headroom(namespace)

    def _headroom(self, namespace: str) -> int:
        held = self._held[namespace]
        return min(self._most_for_a_namespace - held, (_TIMES_FREE * self.free - held) // (_TIMES_FREE + 1))

    def try_to_take(self, namespace: str, more: int) -> bool:
        """What is held is never taken away, and giving some back always succeeds."""
        if allowed := more <= 0 or self.allows(namespace, more):
            self.take(namespace, more)
        return allowed

    def take(self, namespace: str, more: int) -> None:
        self.free -= more
        self._held[namespace] += more
        if not self._held[namespace]:
            del self._held[namespace]

    def give_back(self, namespace: str, amount: int) -> None:
        self.take(namespace, -amount)

    def is_at_its_own_limit(self, namespace: str, more: int) -> bool:
        """Whether it would be refused even if it were alone."""
        return self._held[namespace] + more > self._most_for_a_namespace
