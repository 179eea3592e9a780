"""ProcessingTimeMonitor: which pods to compare, and the verdict on them."""

from typing import Annotated, Literal

from durationpy import from_str
from pydantic import ConfigDict, Field, WithJsonSchema

from nodecpu_api.model import CONDITION_LIST, Condition, Metadata, Model, rules
from nodecpu_api.selector import LabelSelector

Cause = Literal["SlowerCpu", "NodeContention", "Throttled", "Unexplained"]
Verdict = Literal["Collecting", "Even", "UnevenNodeCpu", "UnevenOther"]
NODE_CAUSES: frozenset[Cause] = frozenset({"SlowerCpu", "NodeContention"})
MAX_LISTED = 10

_LABEL_NAME = "^[a-zA-Z_][a-zA-Z0-9_]*$"
_LABEL_NAME_HINT = "letters, digits and underscores, not starting with a digit"

MetricLabel = Annotated[
    str,
    Field(
        max_length=128,
        json_schema_extra=rules((f"self.matches('{_LABEL_NAME}')", f"must be a label name: {_LABEL_NAME_HINT}")),
    ),
]
Port = Annotated[
    int | str,
    WithJsonSchema(
        {"x-kubernetes-int-or-string": True, "maxLength": 15}
        | rules(
            (
                "type(self) == int ? self >= 1 && self <= 65535 : self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",
                "must be a number from 1 to 65535, or the name of a container port",
            )
        )
    ),
]


class Metric(Model):
    """The histogram or summary in which the pods record how long each message took."""

    name: str = Field(
        max_length=256,
        json_schema_extra=rules(
            (
                "self.matches('^[a-zA-Z_:][a-zA-Z0-9_:]*$')",
                "must be a bare metric name such as message_processing_seconds; put label filters in matchLabels",
            )
        ),
    )
    """Its name. An ending of _sum, _count or _bucket is dropped."""
    port: Port | None = None
    """The number or name of the port that serves it. Required unless the source is Prometheus."""
    path: str = Field(
        default="/metrics",
        max_length=256,
        json_schema_extra=rules(("self.startsWith('/')", "must start with a slash, as in /metrics")),
    )
    """The HTTP path that serves it."""
    match_labels: dict[str, Annotated[str, Field(max_length=256)]] | None = Field(
        default=None,
        max_length=16,
        json_schema_extra=rules(
            (f"self.all(k, k.matches('{_LABEL_NAME}'))", f"keys must be label names: {_LABEL_NAME_HINT}")
        ),
    )
    """Count only the series that have these label values."""
    group_by: list[MetricLabel] | None = Field(default=None, max_length=4)
    """The labels that name the kind of job. Pods are then compared within each kind."""
    pod_label: MetricLabel | None = None
    """With the Prometheus source, the label that names the worker's pod, if not `pod`. A value such as
    `celery@worker-0` is read from after the @."""
    unit: Literal["seconds", "milliseconds", "microseconds", "nanoseconds"] | None = None
    """The metric's unit. By default it is read from the name, and is seconds if the name has none."""


class MonitorSpec(Model):
    """Which pods to compare, and on what."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "self.source == 'Prometheus' || has(self.metric.port)",
                "metric.port is required unless source is Prometheus",
            ),
            (
                "self.source == 'Prometheus' || !has(self.metric.podLabel)",
                "metric.podLabel needs source: Prometheus",
            ),
        )
    )

    selector: LabelSelector
    metric: Metric
    source: Literal["Pods", "Prometheus"] = "Pods"
    """Whether to scrape the pods, or to ask the Prometheus that the cluster's admin set in the Helm values."""
    container: str | None = Field(default=None, max_length=63)
    """The container that does the work, in pods with sidecars. By default, the one that declares metric.port if it
    uses a tenth or more of the pod's CPU time, and otherwise the whole pod."""
    window: str = Field(
        default="60s",
        max_length=16,
        json_schema_extra=rules(
            (
                "self.matches('^([0-9]{1,4}(h|m|s))+$')"
                " && duration(self) >= duration('1s') && duration(self) <= duration('1h')",
                "must be a duration from 1s to 1h, such as 60s or 5m",
            )
        ),
    )
    """How often the pods are compared. A verdict takes about 16 windows."""
    tolerance_percent: float = Field(default=7, ge=1, le=1000)
    """Smaller slowdowns than this are accepted."""

    @property
    def window_seconds(self) -> float:
        return from_str(self.window).total_seconds()


class PodSummary(Model):
    """One pod, set against its peers."""

    name: str
    """The pod."""
    node: str | None = None
    """Its node."""
    cpu_class: str | None = None
    """Its node's CPU class."""
    mean_seconds: float
    """Its recent processing time for one message."""
    slowdown_percent: int | None = None
    """How much longer it takes than its peers."""
    variability_percent: int | None = None
    """The standard deviation of its own messages' times, as a share of their mean. Needs histogram buckets."""
    cpu_millicores: int | None = None
    """Its recent CPU use."""
    cause: Cause | None = None
    """Why it is slow. Absent where there is no finding."""
    evidence: str | None = None
    """The numbers behind the finding."""


class GroupSummary(Model):
    """The pods of one CPU class or machine type, counting those that have gone."""

    name: str
    """The class or type."""
    pods: int
    """How many pods the figure rests on."""
    slowdown_percent: int
    """How much longer its pods take than those of the fastest."""
    slower: bool
    """Whether that gap is beyond both the tolerance and chance."""


class MonitorStatus(Model):
    """The verdict. It is rewritten when a finding changes, and otherwise at most every 5 minutes."""

    verdict: Verdict = "Collecting"
    """UnevenNodeCpu: some pods are slow because of their node. UnevenOther: some are slow for another reason.
    Even: none is found slow; read it with spreadPercent and detectablePercent. Collecting: too little data so far."""
    summary: str | None = None
    """The verdict in a sentence."""
    advice: str | None = None
    """What to do about it."""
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


class ProcessingTimeMonitor(Model):
    """Compares the processing time of a workload's pods, and flags those that are slow because of their node."""

    api_version: Literal["nodecpu.dev/v1alpha1"] = "nodecpu.dev/v1alpha1"
    kind: Literal["ProcessingTimeMonitor"] = "ProcessingTimeMonitor"
    metadata: Metadata
    spec: MonitorSpec
    status: MonitorStatus | None = None
