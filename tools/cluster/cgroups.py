"""A cgroup of its own for each node, in every hierarchy that the machine has."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools.harness.processes import run
from tools.harness.waiting import eventually

MOUNT = Path("/sys/fs/cgroup")
# Ten times the default, so that the control plane and the tests are no noisy neighbours to the pods.
_WEIGHTS = {"cpu.shares": "10240", "cpu.weight": "1000"}


def _pure_v2() -> bool:
    return (MOUNT / "cgroup.controllers").exists()


def _memberships() -> dict[str, str]:
    """This process's cgroup by hierarchy, such as `cpu,cpuacct` or `name=systemd`. Version 2's is named ``."""
    return dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())


def _mount_point(hierarchy: str) -> Path:
    return MOUNT / (hierarchy.removeprefix("name=") or "unified")


def _parents() -> list[Path]:
    if not _pure_v2():
        own = [_mount_point(hierarchy) / path.lstrip("/") for hierarchy, path in _memberships().items()]
        return [path for path in own if path.is_dir()]
    # In version 2, a cgroup that holds processes cannot pass controllers on: take the nearest one that does.
    own = MOUNT / _memberships()[""].lstrip("/")
    for path in (own, *own.parents):
        if path.is_relative_to(MOUNT) and {"cpu", "memory"} <= {*(path / "cgroup.subtree_control").read_text().split()}:
            return [path]
    raise RuntimeError("no cgroup above this process delegates the cpu and memory controllers: use CLUSTER=kind")


def _remove(group: Path) -> None:
    def cgroup_removed() -> bool:
        for path in sorted([group, *group.rglob("*/")], reverse=True):
            if path.is_dir():
                path.rmdir()
        return True

    eventually(cgroup_removed)  # it is busy until its killed processes have gone


@contextmanager
def created(name: str) -> Iterator[list[Path]]:
    with ExitStack() as stack:
        groups = [parent / name for parent in _parents()]
        for group in groups:
            group.mkdir()
            stack.callback(_remove, group)
            inherited = [] if _pure_v2() else [f for f in ("cpuset.cpus", "cpuset.mems") if (group / f).exists()]
            for file, value in (_WEIGHTS | {f: (group.parent / f).read_text() for f in inherited}).items():
                if (group / file).exists():
                    (group / file).write_text(value)
        yield groups


def mount_own_tree() -> None:
    """Mount /sys anew, with this process's cgroups at the top. It must be in namespaces of its own."""
    pure_v2 = _pure_v2()
    hierarchies = [hierarchy for hierarchy in _memberships() if _mount_point(hierarchy).is_dir()]
    run("mount", "-t", "sysfs", "sysfs", "/sys")
    if pure_v2:
        run("mount", "-t", "cgroup2", "cgroup2", MOUNT)
        (MOUNT / "init").mkdir()
        (MOUNT / "init/cgroup.procs").write_text("0")
        controllers = (MOUNT / "cgroup.controllers").read_text().split()
        (MOUNT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
        return
    run("mount", "-t", "tmpfs", "tmpfs", MOUNT)
    for hierarchy in hierarchies:
        options = f"none,{hierarchy}" if hierarchy.startswith("name=") else hierarchy
        kind = ["-t", "cgroup", "-o", options] if hierarchy else ["-t", "cgroup2"]
        run("mount", "--mkdir", *kind, "cgroup", _mount_point(hierarchy))
        for controller in hierarchy.split(",") if "," in hierarchy else []:
            (MOUNT / controller).symlink_to(hierarchy)
