"""Small /proc, /sys and cgroup trees, so that each test shows only the files that matter to it."""

from nodecpu_agent import files
from nodecpu_agent.hardware.cpuinfo import read_cpuinfo
from nodecpu_agent.hardware.inventory import read_inventory
from nodecpu_agent.pmu import listed_pmu
from nodecpu_agent.spec import Measured, build_spec

CPUS = "sys/devices/system/cpu"
DMI = "sys/class/dmi/id"
XEON = {
    "vendor_id": "GenuineIntel",
    "cpu family": 6,
    "model": 79,
    "model name": "Intel(R) Xeon(R) CPU E5-2686 v4 @ 2.30GHz",
    "stepping": 1,
    "cpu MHz": "1199.963",
    "flags": "fpu lm",
}
XEON_GUEST = XEON | {"flags": "fpu lm hypervisor"}
EPYC = XEON | {"vendor_id": "AuthenticAMD", "cpu family": 25, "model": 1, "model name": "AMD EPYC 7543"}


def arm(part, implementer="0x41"):
    return {"BogoMIPS": "50.00", "Features": "fp asimd", "CPU implementer": implementer, "CPU part": part}


def cpuinfo(*processors):
    blocks = ({"processor": cpu} | fields for cpu, fields in enumerate(processors))
    return {"proc/cpuinfo": "\n".join("".join(f"{key}\t: {value}\n" for key, value in b.items()) for b in blocks)}


def per_cpu(name, *values):
    """A file for each CPU in turn, or none where the value is None."""
    return {f"{CPUS}/cpu{cpu}/{name}": value for cpu, value in enumerate(values) if value is not None}


def machine(fields=XEON, cpus=4):
    """One socket with two threads to a core, and no cpufreq."""
    return (
        cpuinfo(*[fields] * cpus)
        | {f"{CPUS}/online": f"0-{cpus - 1}"}
        | per_cpu("topology/thread_siblings_list", *(f"{cpu & ~1}-{cpu | 1}" for cpu in range(cpus)))
        | per_cpu("topology/core_siblings_list", *[f"0-{cpus - 1}"] * cpus)
    )


def cpufreq(cpus=4, **settings):
    return {
        path: value
        for name, setting in settings.items()
        for path, value in per_cpu(f"cpufreq/{name}", *[setting] * cpus).items()
    }


def cgroup(path, *, version="v2", cpu=1, throttled=0, local=None, pressure=0, full=None, quota=None):
    """One cgroup's files. The times are in seconds, and `full` is by default all of the pressure."""
    totals = {"some": pressure, "full": pressure if full is None else full}
    psi = "\n".join(f"{kind} avg10=0.00 avg60=0.00 avg300=0.00 total={each * 1e6:.0f}" for kind, each in totals.items())
    if version == "v2":
        own = {"cpu.stat": f"usage_usec {cpu * 1e6:.0f}\nuser_usec 5\nthrottled_usec {throttled * 1e6:.0f}"}
        own |= {"cpu.pressure": psi, "cpu.max": f"{quota or 'max'} 100000"}
        own |= {} if local is None else {"cpu.stat.local": f"throttled_usec {local * 1e6:.0f}"}
        return {"cgroup.controllers": "cpu"} | {f"{path}/{name}": text for name, text in own.items()}
    limiter, counter = ("cpu,cpuacct",) * 2 if version == "v1" else ("cpu", "cpuacct")
    return {
        f"{counter}/{path}/cpuacct.usage": f"{cpu * 1e9:.0f}",
        f"{limiter}/{path}/cpu.stat": f"nr_periods 9\nnr_throttled 3\nthrottled_time {throttled * 1e9:.0f}",
        f"{limiter}/{path}/cpu.cfs_quota_us": quota or -1,
        f"{limiter}/{path}/cpu.cfs_period_us": 100_000,
    } | ({f"unified/{path}/cpu.pressure": psi} if version == "hybrid" else {})


def write(root, contents):
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")
    return files.Tree(root)


def inventory_of(root, contents):
    tree = write(root, contents)
    return read_inventory(tree, read_cpuinfo(tree))


def spec_of(root, contents, peaks=None):
    """The spec as the API server would get it."""
    measured = peaks and Measured(peaks, "test")
    return build_spec(inventory_of(root, contents), listed_pmu(files.Tree(root)), None, measured).wire()
