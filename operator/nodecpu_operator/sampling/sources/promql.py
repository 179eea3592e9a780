"""The queries that are sent to Prometheus. A user's text only ever becomes a quoted string. No I/O."""

import json
from collections.abc import Iterable

from nodecpu_core.monitor import Metric
from nodecpu_operator.sampling.sources.reading import family_name, series_names
from nodecpu_operator.sampling.sources.scrape_jobs import JOB_LABELS

PART_LABEL = "nodecpu_part"
Matcher = tuple[str, str]


def exported(label: str) -> str:
    """What Prometheus calls an application's label when the scrape job has one of the same name."""
    return f"exported_{label}"


def totals_query(metric: Metric, namespace: Matcher) -> str:
    """Raw totals and their sample times, by pod and scrape job. `namespace` always applies.

    Each series has its part's name in PART_LABEL, except for native histograms.
    """
    pod, names = metric.pod_label or "pod", series_names(metric)
    kind = [name for label in metric.group_by or [] for name in (label, exported(label))]
    by_job, by_kind = _by(pod, *JOB_LABELS), _by(pod, *JOB_LABELS, *kind)

    def matching(name: str, *more: Matcher, function: str = "") -> str:
        return _matching(name, [namespace, *more], metric.match_labels or {}, function)

    parts = {
        "count": f"sum {by_kind} ({matching(names['count'])})",
        "sum": f"sum {by_kind} ({matching(names['sum'])})",
        "time": f"max {by_job} ({matching(names['count'], function='timestamp')})",
    }
    present = f"count {_by(pod, 'instance')} ({_selector(names['count'], [namespace])})"
    unmarked = []
    if not metric.count_name:
        # No histogram function is used, because servers from before native histograms would refuse the whole query.
        native = family_name(metric), ("quantile", "")
        parts |= {
            # Buckets give only a shape, which a second scrape does not change. By job they would be very many.
            "bucket": f"sum {_by(pod, 'le')} ({matching(names['bucket'])})",
            "created": f"min {by_job} ({matching(names['created'])})",
            "native_time": f"max {by_job} ({matching(*native, function='timestamp')})",
        }
        # In Prometheus 2.42, label_replace() turns a native histogram into 0.
        unmarked = [f"sum {by_kind} ({matching(*native)})"]
        present += f" or count {_by(pod, 'instance')} ({_selector(native[0], [namespace])})"
    up = _selector("up", [namespace])
    parts["up"] = f"max {by_job} (({up} and on (instance) ({present})) or ({up} and on ({pod}) ({present})))"
    marked = [f'label_replace({query},"{PART_LABEL}","{part}","","")' for part, query in parts.items()]
    return " or ".join(marked + unmarked)


def names_query(metric: Metric, namespace: Matcher) -> str:
    """The names of the namespace's classic histograms and summaries, and the metric's own if it is there."""
    pattern = _quoted(f".+_sum|{family_name(metric)}")
    return f"count by (__name__) ({{__name__=~{pattern},{namespace[0]}={_quoted(namespace[1])}}})"


def _matching(name: str, always: list[Matcher], wanted: dict[str, str], function: str) -> str:
    """`function` is applied to each selector, because timestamp() gives a sample's time only there."""
    clashing = {*JOB_LABELS, *(label for label, _ in always)}
    renamed = [(label, value) for label, value in wanted.items() if value and label in clashing]
    fixed = [*always, *(matcher for matcher in wanted.items() if matcher not in renamed)]

    def select(*more: Matcher) -> str:
        return f"{function}({_selector(name, [*fixed, *more])})"

    either = (f"({select((label, value))} or {select((exported(label), value))})" for label, value in renamed)
    return " and ".join(either) or select()


def _selector(name: str, matchers: Iterable[Matcher]) -> str:
    # The API server has checked that label names are plain words.
    return f"{{{','.join(f'{label}={_quoted(value)}' for label, value in [('__name__', name), *matchers])}}}"


def _quoted(text: str) -> str:
    # JSON's escapes are a subset of PromQL's.
    return json.dumps(text, ensure_ascii=False)


def _by(*labels: str) -> str:
    return f"by ({','.join(dict.fromkeys(labels))})"
