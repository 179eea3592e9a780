"""Counts the online CPUs, and their cores, sockets and NUMA nodes."""

from nodecpu_agent import files
from nodecpu_agent.hardware.cpuinfo import CpuInfo

CPUS = "sys/devices/system/cpu"
Cpus = frozenset[int]


def online_cpus(tree: files.Tree, info: CpuInfo) -> Cpus:
    if listed := files.cpu_list(tree.read(f"{CPUS}/online")):
        return listed
    # A CPU that cannot be switched off has no `online` file of its own.
    switches = {cpu: tree.read(f"{CPUS}/cpu{cpu}/online") for cpu in tree.numbered(CPUS, "cpu")}
    return frozenset(cpu for cpu in info.processors or switches if switches.get(cpu) != "0")


def _partition(tree: files.Tree, online: Cpus, name: str) -> list[Cpus] | None:
    """The sibling sets in one kind of file, if they put each online CPU in exactly one."""
    parse = files.cpu_list if name.endswith("_list") else files.cpu_mask
    groups: list[Cpus] = []
    placed: set[int] = set()
    for cpu in sorted(online):
        if cpu in placed:
            continue
        siblings = (parse(tree.read(f"{CPUS}/cpu{cpu}/topology/{name}")) or frozenset()) & online
        if cpu in siblings:
            if not placed.isdisjoint(siblings):
                return None
            groups.append(siblings)
            placed |= siblings
    return groups if placed == online else None


def _groups(
    tree: files.Tree, info: CpuInfo, online: Cpus, names: tuple[str, str], keys: tuple[str, ...]
) -> list[Cpus] | None:
    # Sibling sets come first: the ids can be -1, and a core id can repeat within a package.
    for name in names:
        if groups := _partition(tree, online, f"{name}_list") or _partition(tree, online, name):
            return groups
    by_id: dict[tuple[int | None, ...], set[int]] = {}
    for cpu in online:
        ids = tuple(files.number(info.processors.get(cpu, {}).get(key)) for key in keys)
        if None in ids:
            return None
        by_id.setdefault(ids, set()).add(cpu)
    return [frozenset(group) for group in by_id.values()]


def cores(tree: files.Tree, info: CpuInfo, online: Cpus) -> list[Cpus] | None:
    return _groups(tree, info, online, ("thread_siblings", "core_cpus"), ("physical id", "core id"))


def sockets(tree: files.Tree, info: CpuInfo, online: Cpus) -> list[Cpus] | None:
    return _groups(tree, info, online, ("core_siblings", "package_cpus"), ("physical id",))


def numa_nodes(tree: files.Tree) -> int | None:
    nodes = "sys/devices/system/node"
    return len(tree.numbered(nodes, "node") or files.cpu_list(tree.read(f"{nodes}/online")) or ()) or None
