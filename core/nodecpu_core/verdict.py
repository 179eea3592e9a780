"""A ProcessingTimeMonitor's status: the verdict on its pods."""

from typing import Literal

from pydantic import Field

from nodecpu_core.model import CONDITION_LIST, Condition, Model

Cause = Literal["SlowerCpu", "NodeContention", "Throttled", "UnevenLoad", "Unexplained"]
Reason = Literal["Steal", "SharedCores"]
Verdict = Literal["Collecting", "Even", "UnevenNodeCpu", "UnevenOther"]
NODE_CAUSES: frozenset[Cause] = frozenset({"SlowerCpu", "NodeContention"})
MAX_LISTED = 10


class PodSummary(Model):
    """One pod, set against its peers."""

    name: str
    """The pod."""
    node: str | None = None
    """Its node."""
    cpu_class: str | None = None
    """Its node's CPU class."""
    mean_seconds: float | None = None
    """Its recent processing time for one message. Absent where the metric's unit is not known."""
    slowdown_percent: int | None = None
    """How much longer it takes than its peers."""
    variability_percent: int | None = None
    """The standard deviation of its own messages' times, as a share of their mean. Needs histogram buckets."""
    cpu_millicores: int | None = None
    """Its recent CPU use."""
    cause: Cause | None = None
    """Why it is slow. Absent where there is no finding."""
    reason: Reason | None = None
    """For NodeContention: Steal or SharedCores. Absent where it waits behind other work on its node."""
    evidence: str | None = None
    """The numbers behind the finding, and when they were measured."""


class GroupSummary(Model):
    """The pods of one CPU class or machine type, counting those that have gone."""

    name: str
    """The class or type."""
    pods: int
    """How many pods the figure rests on."""
    slowdown_percent: int
    """How much longer its pods take than those of the fastest."""
    slower: bool
    """Whether its CPU is the cause of that gap, by the same evidence as for a pod."""
    measured_at: str | None = None
    """When pods last ran on it beside pods elsewhere."""


class MonitorStatus(Model):
    """The verdict. It is rewritten when a finding or its size changes, and otherwise at most every 5 minutes."""

    verdict: Verdict = "Collecting"
    """UnevenNodeCpu: some pods are slow because of their node. UnevenOther: some are slow for another reason.
    Even: none is found slow; read it with spreadPercent and detectablePercent. Collecting: too little data so far."""
    summary: str | None = None
    """The verdict in a sentence."""
    advice: str | None = None
    """What to do about it."""
    measured_at: str | None = None
    """When the last window behind these figures ended."""
    pods: int = 0
    """How many running pods the selector matches."""
    findings: dict[str, int] | None = None
    """How many pods have a finding, by cause."""
    spread_percent: int | None = None
    """How much longer the slowest replica takes than the fastest."""
    node_cpu_share_percent: int | None = None
    """The share of the variance between replicas that their nodes' CPUs explain."""
    detectable_percent: int | None = None
    """The smallest slowdown of one pod that these data could reveal."""
    preferred_cpu_class: str | None = None
    """The class on which these pods run fastest, where another is slower."""
    slowest_pods: list[PodSummary] | None = Field(default=None, max_length=MAX_LISTED)
    """Pods with a finding, then the slowest of the rest."""
    cpu_classes: list[GroupSummary] | None = Field(default=None, max_length=MAX_LISTED)
    """The CPU classes that the pods have run on, fastest first."""
    machine_types: list[GroupSummary] | None = Field(default=None, max_length=MAX_LISTED)
    """The machine types that the pods have run on, fastest first."""
    conditions: list[Condition] = Field(default_factory=list, json_schema_extra=CONDITION_LIST)
    """Ready, MetricsAvailable, CpuCountersAvailable, AllPodsThrottled and OnSchedule."""
