import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.openmetrics.exposition import generate_latest as generate_openmetrics

from nodecpu_core.monitor import Metric
from nodecpu_operator.sampling.sources.exposition import MetricParser
from nodecpu_operator.sampling.sources.reading import SourceError


def read(text, chunk=1000, **metric):
    data = text if isinstance(text, bytes) else text.encode()
    page = MetricParser(Metric(**{"name": "job_seconds"} | metric)).new_page()
    for start in range(0, len(data), chunk):
        page.feed(data[start : start + chunk])
    page.finish()
    return page.reading(0, "")


@settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(st.text(min_size=1, max_size=12), st.lists(st.integers(0, 20), min_size=1, max_size=3), max_size=4),
    st.sampled_from([generate_latest, generate_openmetrics]),
    st.integers(1, 300),
)
def test_any_labels_in_either_format_cut_anywhere(jobs, generate, chunk):
    registry = CollectorRegistry()
    histogram = Histogram("job_seconds", "h", ["kind"], buckets=[1, 10], registry=registry)
    Histogram("job_seconds_other", "h", registry=registry).observe(99)
    for kind, times in jobs.items():
        for seconds in times:
            histogram.labels(kind).observe(seconds, exemplar={"trace": 'a"} 7'})
    reading = read(generate(registry), chunk, group_by=["kind"])
    assert reading.kinds == {kind: (len(times), sum(times)) for kind, times in jobs.items()}
    assert sum(reading.buckets[-1:]) == sum(map(len, jobs.values()))


@pytest.mark.parametrize(
    "text",
    [
        "job_seconds_sum 6\njob_seconds_count 3",
        "job_seconds_sum 6\r\njob_seconds_count 3\r\n",
        "job_seconds_sum\t6.0e0 1700000000000\njob_seconds_count 3.0 1700000000000\n",
        'job_seconds_sum{a="1",} 6\njob_seconds_count{a="1",} 3\njob_seconds_max{a="1",} 5\n',
        'job_seconds{quantile="0.5"} NaN\njob_seconds_sum {} 6\njob_seconds_count{} 3\njob_seconds_count_total 9\n',
    ],
)
def test_spellings(text):
    assert read(text).kinds == read(text, match_labels={"absent": ""}).kinds == {"": (3, 6)}


@pytest.mark.parametrize("generate", [generate_latest, generate_openmetrics])
def test_a_pair_of_counters(generate):
    registry = CollectorRegistry()
    time = Counter("busy", "Time in microseconds", ["model"], registry=registry)
    calls = Counter("calls", "h", ["model"], registry=registry)
    pair = {"name": "busy_total", "count_name": "calls_total"}
    assert read(generate(registry), **pair).kinds == {}
    for model, count, total in [("a", 2, 900), ("b", 1, 50)]:
        calls.labels(model).inc(count)
        time.labels(model).inc(total)
    reading = read(generate(registry), 7, **pair, group_by=["model"])
    assert (reading.kinds, reading.stated_unit) == ({"a": (2, 900), "b": (1, 50)}, "microseconds")
    assert read(generate(registry), **pair, match_labels={"model": "b"}).kinds == {"": (1, 50)}
    for metric, said in [
        ({"name": "busy_total"}, "set metric.countName"),
        ({"name": "busy"}, "set metric.countName"),
        (pair | {"count_name": "cals"}, "has busy_total without a matching cals"),
        (pair | {"name": "bsy"}, "has calls_total without a matching bsy"),
        ({"name": "bsy", "count_name": "cals"}, "no counter named bsy"),
    ]:
        with pytest.raises(SourceError, match=said):
            read(generate(registry), **metric)


@pytest.mark.parametrize(
    ("text", "metric", "reason"),
    [
        ("<html>hello</html>", {}, "MetricMissing"),
        ("job_seconds_count 3\n", {}, "WrongType"),
        ("job_seconds_count 3\njob_seconds_sum +Inf\n", {}, "BadValue"),
        ("job_seconds_count -3\njob_seconds_sum 1\n", {}, "BadValue"),
        ("job_seconds_count 3\njob_seconds_sum 1e308\n", {}, "BadValue"),
        ("job_seconds_count three\n", {}, "Malformed"),
        (b'job_seconds_count{a="\xff"} 1\n', {"group_by": ["a"]}, "Malformed"),
        ("x" * 300_000, {}, "Malformed"),
        ('job_seconds_count{a="b"} 1\n', {"match_labels": {"a": "c"}}, "NoMatchingSeries"),
        ("".join(f'job_seconds_count{{id="{n}"}} 1\n' for n in range(501)), {"group_by": ["id"]}, "TooManyKinds"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, metric, reason):
    with pytest.raises(SourceError) as refusal:
        read(text, **metric)
    assert refusal.value.reason == reason
