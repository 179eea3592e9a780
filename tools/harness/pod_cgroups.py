"""Real cgroups, laid out as a kubelet would, beneath this process's own."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.cluster import cgroups

WRITABLE = os.geteuid() == 0 and any(os.access(cgroups.MOUNT / name / "cgroup.procs", os.W_OK) for name in (".", "cpu"))


class PodCgroups:
    def __init__(self, root: Path, groups: list[Path]) -> None:
        self.root = root
        """For `--cgroup-root`."""
        self._groups = groups

    def _make(self, path: str, millicores: int | None) -> None:
        for group in self._groups:
            (group / path).mkdir(parents=True, exist_ok=True)
            if (group / "cpu.max").exists():
                for parent in reversed(Path(path).parents):
                    (group / parent / "cgroup.subtree_control").write_text("+cpu")
            for name in ("cpu.max", "cpu.cfs_quota_us"):
                if millicores and (group / name).exists():
                    (group / path / name).write_text(str(100 * millicores))

    def add_pod(self, millicores: int | None = None) -> tuple[str, list[object]]:
        """A pod with a pause container and a worker. Gives its UID, and a wrapper that runs a command as the worker."""
        uid = str(uuid.uuid4())
        pod = f"kubepods/burstable/pod{uid}"
        pause, worker = (f"{pod}/{uuid.uuid4().hex * 2}" for _ in range(2))
        for path, limit in ((pod, millicores), (pause, None), (worker, millicores)):
            self._make(path, limit)
        joins = "".join(f"echo $$ > '{group / worker}/cgroup.procs' && " for group in self._groups)
        return uid, ["sh", "-c", joins + 'exec "$@"', "sh"]


@contextmanager
def pod_cgroups() -> Iterator[PodCgroups]:
    """Whatever runs in them must have ended before the block does."""
    with cgroups.created(f"nodecpu-{uuid.uuid4().hex[:8]}") as groups, tempfile.TemporaryDirectory() as folder:
        if (cgroups.MOUNT / "cgroup.controllers").exists():
            yield PodCgroups(groups[0], groups)
            return
        mounts = {group.relative_to(cgroups.MOUNT).parts[0]: group for group in groups}
        used = {name: group for name, group in mounts.items() if {"cpu", "cpuacct", "unified"} & {*name.split(",")}}
        for name, group in used.items():
            (Path(folder) / name).symlink_to(group)
        yield PodCgroups(Path(folder), list(used.values()))
