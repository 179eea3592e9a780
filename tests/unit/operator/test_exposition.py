import gc
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.openmetrics.exposition import generate_latest as generate_openmetrics

from nodecpu_core.monitor import Metric
from nodecpu_operator.sampling.sources import role_cache
from nodecpu_operator.sampling.sources.exposition import HistogramNames, MetricParser
from nodecpu_operator.sampling.sources.reading import Reading, SourceError


def fed(page, text, chunk):
    data = text if isinstance(text, bytes) else text.encode()
    for start in range(0, len(data), chunk):
        page.feed(data[start : start + chunk])
    return page


def read(text, chunk=1000, **metric):
    """Reads it twice, since the second time its series are in the cache."""
    parser, readings = MetricParser(Metric(**{"name": "job_seconds"} | metric)), []
    for _ in range(2):
        page = fed(parser.new_page(), text, chunk)
        page.finish()
        readings.append(page.reading(0, ""))
    assert readings[0] == readings[1] == msgspec.msgpack.decode(msgspec.msgpack.encode(readings[0]), type=Reading)
    return readings[0]


def totals(labels, count=1):
    return f"job_seconds_count{{{labels}}} {count}\njob_seconds_sum{{{labels}}} 2\n"


def traced_bytes(work):
    """How much of what `work` allocates is still held, with its result, when it returns."""
    tracemalloc.start()
    try:
        result = work()
        gc.collect()  # Empties Python's free lists too.
        return result, tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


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
        (totals("a=b"), {"group_by": ["a"]}, "Malformed"),
        (totals("") + "job_seconds_count{} three\n", {}, "Malformed"),
        ('job_seconds_bucket{le="soon"} 1\n', {}, "Malformed"),
        ('job_seconds_count{a="b"} 1\n', {"match_labels": {"a": "c"}}, "NoMatchingSeries"),
        ("".join(f'job_seconds_count{{id="{n}"}} 1\n' for n in range(501)), {"group_by": ["id"]}, "TooManyKinds"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, metric, reason):
    with pytest.raises(SourceError) as refusal:
        read(text, **metric)
    assert refusal.value.reason == reason


def test_a_series_counts_once_however_its_line_ends():
    endings = ["1", "1 1700000000", "1\t1700000000", '1 # {trace="a b"} 2', "1 ", "1\r"]
    text = "".join(f'job_seconds_{part}{{a="b c"}} {ending}\n' for part in ("count", "sum") for ending in endings)
    assert read(text, group_by=["a"]).kinds == {"b c": (6, 6)}


def test_the_bound_is_found_wherever_it_stands_among_the_labels():
    places = ['le="1",a="x"', 'a="x",le="1"', 'b="y,le=",le="1",a="x"', 'a="x",file="9", le = "1" ,', 'le="2",a="y"']
    text = totals('a="x"', 5) + "".join(f"job_seconds_bucket{{{labels}}} 1\n" for labels in places)
    assert read(text).buckets == (4, 1, 5)
    matched = read(text, match_labels={"a": "x"})
    assert (matched.bounds, matched.buckets) == ((1, float("inf")), (4, 5))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("xy"), st.sampled_from(["1", "2.5", "+Inf"]), st.booleans()), max_size=12),
    st.sampled_from([{}, {"a": "x"}, {"a": "x", "b": ""}, {"le": "1"}]),
)
def test_buckets_in_any_order(buckets, wanted):
    text, expected = totals('a="x",le="1"', 0), {}
    for kind, bound, bound_first in buckets:
        labels = {"le": bound, "a": kind} if bound_first else {"a": kind, "le": bound}
        text += "job_seconds_bucket{" + ",".join(f'{name}="{value}"' for name, value in labels.items()) + "} 1\n"
        if all(labels.get(name, "") == value for name, value in wanted.items()):
            expected[float(bound)] = expected.get(float(bound), 0) + 1
    reading = read(text, match_labels=wanted)
    assert {bound: count for bound, count in zip(reading.bounds, reading.buckets, strict=True) if count} == expected


def test_long_kinds_are_cut_and_stay_distinct():
    kinds = read("".join(totals(f'a="{"x" * 200}{n}"') for n in range(300)), group_by=["a"]).kinds
    assert (len(kinds), set(map(len, kinds))) == (300, {64})
    assert len(read(totals(f'a="{"é" * 99}1"') + totals(f'a="{"é" * 99}2"'), group_by=["a"]).kinds) == 2
    assert next(iter(kinds)) == "x" * 53 + "~7e30e33aae"


@pytest.mark.parametrize("chunk", [1000, 32_768, 1_000_000])
def test_a_very_long_line_is_refused_only_if_it_is_of_the_metric(chunk):
    labels = ",".join(f'l{n}=""' for n in range(31_000))
    for other in (f"other{{{labels}}} 1", f"job_seconds_count_other{{{labels}}} 1", f"# HELP job_seconds {labels}"):
        assert read(f"{totals('')}{other}\n{totals('')}", chunk).kinds == {"": (2, 4)}
    page = MetricParser(Metric(name="job_seconds", group_by=["a"])).new_page()
    with pytest.raises(SourceError, match="job_seconds_count line of over 16 KiB"):
        fed(page, totals(labels), chunk)


def test_a_page_in_flight_holds_little_whatever_it_says(monkeypatch):
    monkeypatch.setattr(role_cache, "MAX_BYTES", 0)
    names = "".join(f"# TYPE {'n' * 200}{n} histogram\n" for n in range(5000))
    for text in (names + "x" * 1_000_000, "".join(totals(f'id="{n}"') for n in range(5000)).replace("\n", " 17\n")):
        parser = MetricParser(Metric(name="job_seconds"))
        assert traced_bytes(lambda parser=parser, text=text: fed(parser.new_page(), text, 32_768))[1] < 60_000


def test_the_cache_stays_within_its_bounds_and_readings_do_not_depend_on_it(monkeypatch):
    monkeypatch.setattr(role_cache, "MAX_BYTES", 400_000)
    monkeypatch.setattr(role_cache, "MAX_TABLE_BYTES", 100_000)
    text = "".join(totals(f'a="{n % 400}",id="{n}"') for n in range(800))

    def read_by(monitors):
        role_cache.ROLE_CACHE.clear()
        return all(set(read(text, group_by=["a"]).kinds.values()) == {(2, 4)} for _ in range(monitors))

    for monitors, limit_bytes in [(1, 100_000), (8, 400_000)]:
        right, held_bytes = traced_bytes(lambda monitors=monitors: read_by(monitors))
        assert right
        assert limit_bytes / 2 < held_bytes < limit_bytes
    role_cache.ROLE_CACHE.clear()


@pytest.mark.parametrize("chunk", [1, 1000])
def test_the_names_of_histograms(chunk):
    text = "# TYPE a histogram\n# TYPE b gauge\n# HELP c like # TYPE d histogram\n# TYPE e summary"
    names = fed(HistogramNames(), text, chunk)
    names.finish()
    assert names.histograms == {"a", "e"}


def test_a_page_without_types_has_its_sums_listed():
    with pytest.raises(SourceError, match=r"one that it has: other_seconds$"):
        read('up 1\nother_seconds_sum{a="1"} 1\nother_seconds_sum{a="2"} 1\nother_seconds_count 1\n')
