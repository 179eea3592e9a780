"""NodeCpuProfile: what is known about one node's CPU."""

from typing import Annotated, Literal

from pydantic import Field

from nodecpu_core.model import CONDITION_LIST, Condition, Metadata, Model

MAX_MHZ = 20_000

Count = Annotated[int, Field(ge=1)]
Megahertz = Annotated[int, Field(ge=1, le=MAX_MHZ)]
Text = Annotated[str, Field(min_length=1, max_length=256)]
PmuLevel = Literal["none", "architectural", "standard", "enhanced", "unknown"]


def may_be_overstated(model: str | None, reported_max_mhz: int) -> bool:
    """A server's plausible limit is believed: a sound one misses it by a quarter whenever its other cores only doze."""
    return reported_max_mhz > 5000 or not any(name in (model or "").lower() for name in ("xeon", "epyc"))


def bears_out(reached_mhz: float, reported_max_mhz: int) -> bool:
    """Whether a clock is so near the kernel's limit that favoured cores or load explain the rest."""
    return reached_mhz >= 0.88 * reported_max_mhz


class Machine(Model):
    """The machine that the node runs on."""

    type: Text | None = None
    """The cloud instance type, or the server's or board's model."""
    type_source: Literal["NodeAnnotation", "NodeLabel", "DMI", "Board"] | None = None
    """Where the type was found."""
    hypervisor: Text | None = None
    """The hypervisor, or `other` for one that does not give its name. Absent on bare metal."""


class CoreClass(Model):
    """The cores of one kind in a hybrid CPU."""

    name: Text
    """`performance` or `efficiency` on Intel, else the core's model."""
    cpus: str
    """Their logical CPU numbers, as in `0-7,16`."""
    logical_cpus: Count
    """How many logical CPUs they have."""
    reported_max_mhz: Megahertz | None = None
    """The kernel's hardware limit for these cores."""
    measured_mhz: Megahertz | None = None
    """The peak that a thread reached on these cores."""
    base_mhz: Megahertz | None = None
    """Their rated clock."""


class Cpu(Model):
    """The processor and its online topology."""

    architecture: Text | None = None
    """The instruction set, named as in the `kubernetes.io/arch` label."""
    vendor: Text | None = None
    """Who designed it."""
    model: Text | None = None
    """The name that the processor gives itself. On Arm, the name of its implementer's part."""
    microarchitecture: Text | None = None
    """The core design, such as `broadwell` or `zen3`."""
    sockets: Count | None = None
    """Packages with an online CPU."""
    cores: Count | None = None
    """Physical cores with an online CPU."""
    logical_cpus: Count
    """Online hardware threads."""
    numa_nodes: Count | None = None
    """NUMA nodes that the kernel lists."""
    core_classes: list[CoreClass] | None = None
    """The kinds of core, fastest first. Present only where there are several."""


class Frequency(Model):
    """Clock rates in MHz. The `cpu MHz` line of /proc/cpuinfo is never used."""

    max_mhz: Megahertz | None = None
    """The true maximum: the higher of measuredMHz and reportedMaxMHz. Where even an idle machine stays far below
    reportedMaxMHz, it is the highest clock that was measured."""
    max_source: Literal["Measured", "Cpufreq"] | None = None
    """Which of the two gave maxMHz."""
    measured_mhz: Megahertz | None = None
    """The peak that a thread really reached on this node."""
    unmeasured_reason: str | None = None
    """Why there is no measuredMHz."""
    reported_max_mhz: Megahertz | None = None
    """The kernel's hardware limit, highest over the online CPUs."""
    base_mhz: Megahertz | None = None
    """The rated clock, without turbo."""
    base_source: Literal["Cpufreq", "CPPC", "ModelName"] | None = None
    """Where baseMHz was found."""
    total_mhz: Count | None = None
    """Capacity: measuredMHz, or else maxMHz, summed over the logical CPUs."""
    driver: Text | None = None
    """The cpufreq driver."""
    governor: Text | None = None
    """The cpufreq governor."""
    boost: bool | None = None
    """Whether turbo is switched on."""
    policy_cap_mhz: Megahertz | None = None
    """A limit set by policy, present only where it holds the CPUs below reportedMaxMHz."""


class Pmu(Model):
    """The hardware performance counters that programs on this node can use."""

    level: PmuLevel
    """`architectural` counts cycles and instructions, `standard` adds core and L2 events, and `enhanced` adds the
    last-level cache. `unknown` means that the probe could not run."""
    reason: Text | None = None
    """Why the level is `none` or `unknown`, in one word."""
    message: str | None = None
    """The same for people, with the fix where there is one."""
    events: list[str] | None = None
    """The events that really counted."""


class Speed(Model):
    """Single-thread speed on ordinary code."""

    score: Count
    """Higher is faster: twice the score does the same work in half the time."""
    benchmark: Text
    """Scores are comparable only where this is equal."""


class ProfileSpec(Model):
    """The agent's measurements. A fact that is not known is left out."""

    boot_id: Text | None = None
    """The boot during which they were taken."""
    machine: Machine | None = None
    cpu: Cpu
    frequency: Frequency | None = None
    pmu: Pmu
    speed: Speed | None = None


class ProfileStatus(Model):
    """What the operator made of the measurements."""

    cpu_class: str | None = None
    """The Node's `nodecpu.dev/cpu-class` label."""
    conditions: list[Condition] = Field(default_factory=list, json_schema_extra=CONDITION_LIST)
    """Ready, Rebooted and BelowRatedClock."""


class NodeCpuProfile(Model):
    """The measured CPU of the Node with the same name. Its agent writes it, and the operator turns it into labels."""

    api_version: Literal["nodecpu.dev/v1alpha1"] = "nodecpu.dev/v1alpha1"
    kind: Literal["NodeCpuProfile"] = "NodeCpuProfile"
    metadata: Metadata
    spec: ProfileSpec
    status: ProfileStatus | None = None
