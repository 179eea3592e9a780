"""ProcessingTimeMonitor: which pods to compare, and on what."""

from typing import Annotated, Literal

from durationpy import from_str
from pydantic import ConfigDict, Field, WithJsonSchema

from nodecpu_core.model import Metadata, Model, rules
from nodecpu_core.selector import LabelSelector
from nodecpu_core.units import TimeUnit
from nodecpu_core.verdict import MonitorStatus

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
MetricName = Annotated[
    str,
    Field(
        max_length=256,
        json_schema_extra=rules(
            (
                "self.matches('^[a-zA-Z_:][a-zA-Z0-9_:]*$')",
                "must be a bare metric name such as message_processing_seconds; put label filters in matchLabels",
            )
        ),
    ),
]


class Metric(Model):
    """The histogram, summary or pair of counters in which the pods record how long their messages take."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "!has(self.countName) || self.countName != self.name",
                "name must be the counter of time, and countName the counter of messages",
            )
        )
    )

    name: MetricName
    """The histogram's or summary's name, from which an ending of _sum, _count or _bucket is dropped. With countName,
    the full name of the counter that totals the time."""
    count_name: MetricName | None = None
    """For a pair of counters, the full name of the one that counts the messages."""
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
    unit: TimeUnit | None = None
    """The metric's unit. By default it is read from the name or from the metric's UNIT or HELP line, or else is worked
    out from the figures. Where none of these settles it, the condition MetricsAvailable says so."""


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
    uses a tenth or more of the CPU time, and otherwise those that do. It may be a native sidecar."""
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
    """How often the pods are compared. A verdict takes 12 to 18 windows."""
    tolerance_percent: float = Field(default=7, ge=1, le=1000)
    """Smaller slowdowns than this are accepted."""

    @property
    def window_seconds(self) -> float:
        return from_str(self.window).total_seconds()


class ProcessingTimeMonitor(Model):
    """Compares the processing time of a workload's pods, and flags those that are slow because of their node."""

    api_version: Literal["nodecpu.dev/v1alpha1"] = "nodecpu.dev/v1alpha1"
    kind: Literal["ProcessingTimeMonitor"] = "ProcessingTimeMonitor"
    metadata: Metadata
    spec: MonitorSpec
    status: MonitorStatus | None = None
