"""Remembers the role of each series by its text, across pods and windows, within a bound for the whole process."""

import time
from collections.abc import Hashable

from nodecpu_operator.sampling.sources.tally import SeriesRole

MAX_BYTES = 12 * 2**20
MAX_TABLE_BYTES = 3 * 2**20
_KEEP_SECONDS = 600
# What Python needs for each, apart from the texts.
_ENTRY_BYTES = 200
_TABLE_BYTES = 400


class RoleTable:
    """One monitor's part of the cache."""

    __slots__ = ("roles", "size_bytes")

    def __init__(self) -> None:
        self.roles: dict[bytes, SeriesRole] = {}
        self.size_bytes = 0


class RoleCache:
    """A full cache evicts nothing, since series come round in a cycle. It starts afresh every few minutes instead."""

    def __init__(self) -> None:
        self._tables: dict[Hashable, RoleTable] = {}
        self._size_bytes = 0
        self._expires_at = 0.0

    def table(self, owner: Hashable) -> RoleTable:
        """For use during one page."""
        if time.monotonic() > self._expires_at:
            self.clear()
        table = self._tables.get(owner)
        if table is None:
            table = RoleTable()
            if self._size_bytes + _TABLE_BYTES <= MAX_BYTES:
                self._tables[owner] = table
                self._size_bytes += _TABLE_BYTES
            else:
                table.size_bytes = MAX_TABLE_BYTES
        return table

    def remember(self, table: RoleTable, series: bytes, role: SeriesRole) -> None:
        size_bytes = _ENTRY_BYTES + len(series) + len(role.kind)
        if table.size_bytes + size_bytes <= MAX_TABLE_BYTES and self._size_bytes + size_bytes <= MAX_BYTES:
            table.roles[series] = role
            table.size_bytes += size_bytes
            self._size_bytes += size_bytes

    def clear(self) -> None:
        for table in self._tables.values():
            # A page in flight may still hold it.
            table.roles.clear()
            table.size_bytes = MAX_TABLE_BYTES
        self._tables.clear()
        self._size_bytes = 0
        self._expires_at = time.monotonic() + _KEEP_SECONDS


ROLE_CACHE = RoleCache()
