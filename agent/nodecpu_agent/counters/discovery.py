"""Finds pods and their containers in a cgroup tree, under either cgroup driver."""

import os
import re
import time

from nodecpu_agent import files

# A UID, with underscores under systemd, or a static pod's hash.
_POD = re.compile(r"(?:.*kubepods.*-)?pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?:\.slice)?")
_PARENT = re.compile(r"(.*[/-])?kubepods([/-](burstable|besteffort))?(\.slice)?")
_CONTAINER = re.compile(r"(?!.*conmon)(?:.*-)?([0-9a-f]{64})(?:\.scope)?")
_MAX_DEPTH = 12
_SEARCH_SECONDS = 600
_MISS_SEARCH_SECONDS = 10


def containers_in(hierarchy: str, pod_path: str) -> dict[str, list[str]]:
    """The paths of each container's cgroups, outermost first, by its ID."""
    found = {}
    for name in files.folders(hierarchy + pod_path):
        if match := _CONTAINER.fullmatch(name):
            path = f"{pod_path}/{name}"
            # crun leaves the scope to systemd, and puts the process and its quota one level down.
            inner = f"{path}/container"
            found[match[1]] = [path, inner] if os.access(hierarchy + inner, os.F_OK) else [path]
    return found


class PodFinder:
    """Remembers the few directories that hold pods, because a search of the whole tree is costly."""

    def __init__(self, hierarchy: str) -> None:
        self._hierarchy = hierarchy
        self._parents: list[str] = []
        self._searched_at = -float("inf")

    def _search(self, path: str, depth: int) -> list[str]:
        holds_pods = _PARENT.fullmatch(self._hierarchy + path)
        found = [path] if holds_pods else []
        if depth < _MAX_DEPTH:
            for name in files.folders(self._hierarchy + path):
                # What lies within a pod is its own affair, even another cluster.
                if not (holds_pods and _POD.fullmatch(name)):
                    found += self._search(f"{path}/{name}", depth + 1)
        return found

    def pods(self, *, missing: bool = False) -> dict[str, str]:
        """Each pod's path below the hierarchy, by UID. `missing` says that the last answer lacked a pod."""
        eager = missing or not self._parents
        if time.monotonic() - self._searched_at > (_MISS_SEARCH_SECONDS if eager else _SEARCH_SECONDS):
            self._parents, self._searched_at = self._search("", 0), time.monotonic()
        return {
            match[1].replace("_", "-"): f"{parent}/{name}"
            for parent in self._parents
            for name in files.folders(self._hierarchy + parent)
            if (match := _POD.fullmatch(name))
        }
