"""The unit of a metric: each way of telling it, and the one choice that a monitor holds."""

import gzip
import json
import re

import pytest

from nodecpu_core import units
from nodecpu_core.units import Figures
from nodecpu_operator.sampling.sources.reading import SourceError
from tests.unit.operator.building import Collection, totals
from tests.unit.operator.test_exposition import read

S, MS, US, NS = "seconds", "milliseconds", "microseconds", "nanoseconds"
FRACTIONS = (0.005, 0.1, 1, 10)
THOUSANDS = (0, 5, 10, 100, 1000, 10_000)


@pytest.mark.parametrize(
    ("unit", "names"),
    [
        (S, "job_seconds ms_job_seconds job_seconds_total job_seconds_by_kind job_ms_seconds job_seconds_us_east t_s"),
        (MS, "t_ms t_milliseconds jobDurationMs JOB_MILLIS job_ms_histogram job_duration_ms_by_route"),
        (S, "job_seconds_us job_seconds_h sync_seconds_ns"),
        (MS, "upload_s3_ms latency_v2_ms latencyDBMs latencyV2Ms"),
        (None, "latency_k8s latencyK8s latency_5s under_100_ms latencyOfAPIs"),
        (US, "job_us job_us_total job_micros"),
        (NS, "job_ns job_nanos"),
        ("minutes", "backup_minutes"),
        (None, "ms_job orders_ms_job_duration job_latency_us_east sync_by_ns bytes_per_second load_5_minutes t ms"),
    ],
)
def test_names(unit, names):
    assert {name: units.from_name(name) for name in names.split()} == dict.fromkeys(names.split(), unit)


@pytest.mark.parametrize(
    ("unit_line", "help_text", "unit"),
    [
        ("ms", "Time in seconds", MS),
        ("s", "", S),
        ("By", "", None),
        ("", "How long a job took, in milliseconds.", MS),
        ("", "Job latency (us)", US),
        ("", "Nanoseconds spent on a job", NS),
        ("", "Total seconds spent on jobs", S),
        ("", "Latency over the last 60 seconds", None),
        ("", "Jobs per second, by queue(s)", None),
        ("", "Latency of calls in us-east", None),
        ("", "Latency in second stage", None),
        ("", "Latency of calls in ns default", None),
        ("", "Recorded in milliseconds and exported in seconds", None),
    ],
)
def test_what_the_page_says(unit_line, help_text, unit):
    assert units.from_metadata(unit_line, help_text) == unit


@pytest.mark.parametrize(
    ("case", "figures", "unit"),
    [
        ("tasks that mostly sleep", Figures(2, FRACTIONS, busy=4, wanted_cores=0.004), S),
        ("tasks on a node with no agent", Figures(2, FRACTIONS, busy=4), S),
        ("many green threads", Figures(0.3, FRACTIONS, busy=400, wanted_cores=0.1), S),
        ("tasks that outlast the buckets", Figures(300, FRACTIONS, busy=1, wanted_cores=1), S),
        ("a summary of quick calls", Figures(0.02, busy=0.5, wanted_cores=0.2), S),
        ("a summary of long computations", Figures(40, busy=2, wanted_cores=2), S),
        ("a busy server", Figures(72, THOUSANDS, busy=900, wanted_cores=0.9), MS),
        ("a server that waits for I/O", Figures(72, THOUSANDS, busy=9000, wanted_cores=0.3), MS),
        ("a busy server's summary", Figures(72, busy=900, wanted_cores=0.9), MS),
        ("milliseconds in buckets meant for seconds", Figures(72, FRACTIONS, busy=900, wanted_cores=0.9), MS),
        ("a pair of counters", Figures(22_000, busy=8e5, wanted_cores=0.7), US),
        ("a database", Figures(5e6, (3e5, 1e7, 1e10), busy=2e9, wanted_cores=1), NS),
        ("hour-long jobs that wait, or a quiet server", Figures(600, (60, 900, 86_400), 5, 0.005), None),
        ("hour-long jobs that compute", Figures(600, (60, 900, 86_400), busy=4, wanted_cores=4), None),
        ("quick calls in buckets meant for seconds", Figures(4.7, FRACTIONS, busy=30, wanted_cores=0.014), None),
        ("only health checks", Figures(0.5, THOUSANDS, busy=0.05, wanted_cores=0.003), None),
        ("thousands of long polls", Figures(30, busy=3000, wanted_cores=0.2), None),
        ("a mean alone", Figures(72), None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_figures(case, figures, unit):
    assert units.from_figures(figures) == unit


@pytest.mark.parametrize(
    ("metric", "preamble", "seconds"),
    [
        ({"name": "t_us"}, "", 0.0072),
        ({"name": "t"}, "# UNIT t ms\n", 7.2),
        ({"name": "t"}, "# HELP t_other In seconds.\n# HELP t In milliseconds.\n", 7.2),
        ({"name": "t_us", "unit": "milliseconds"}, "# UNIT t_us us\n", 7.2),
    ],
)
async def test_a_stated_unit_reaches_the_windows(metric, preamble, seconds):
    collection = Collection(metric | {"group_by": ["kind"]})
    await collection.step(preamble + totals(0, 0, metric["name"], 'kind="a"'))
    collected = await collection.step(preamble + totals(100, 7200, metric["name"], 'kind="a"'))
    window = collected.windows[0]
    assert (window.sum_seconds, window.groups["a"].sum_seconds, window.unit_unknown) == (seconds, seconds, False)
    assert collected.metrics.status == "True"


class Load:
    """Two pods whose metric has no unit in its name, and whose messages take 72 of that unit."""

    def __init__(self):
        self._collection = Collection({"name": "t"})
        self._count = self._cpu_seconds = 0

    async def minute(self, messages, cpu_seconds, preambles=("", "")):
        self._count += messages
        self._cpu_seconds += cpu_seconds
        pages = [preamble + totals(self._count, 72 * self._count, "t") for preamble in preambles]
        return await self._collection.step(pages, {"cpu_seconds": self._cpu_seconds, "pressure_seconds": 0})


def means(collected):
    return {(round(window.sum_seconds / window.count, 3), window.unit_unknown) for window in collected.windows}


async def test_a_unit_is_unknown_until_the_figures_settle_it_and_then_it_holds():
    load = Load()
    await load.minute(0, 0)
    quiet = await load.minute(10, 1)
    assert means(quiet) == {(72, True)}
    assert (quiet.measured, quiet.metrics.reason) == (2, "UnitUnknown")
    assert "set metric.unit" in quiet.metrics.message
    for messages, cpu_seconds in [(750, 54), *[(10, 1)] * 15, *[(3, 200)] * 9, (750, 54)]:
        collected = await load.minute(messages, cpu_seconds)
        assert (means(collected), collected.metrics.status) == ({(0.072, False)}, "True")


async def test_a_unit_that_the_figures_keep_ruling_out_is_given_up():
    load = Load()
    await load.minute(0, 0)
    assert means(await load.minute(3, 200)) == {(72, False)}
    seen = [means(await load.minute(750, 54)) for _ in range(12)]
    assert seen == [{(72, False)}] * 9 + [{(72, True)}] + [{(0.072, False)}] * 2


async def test_a_unit_from_a_pod_that_was_all_but_idle_must_be_borne_out_by_real_work():
    collection = Collection({"name": "t"})

    async def after(minutes):
        """Health checks of 0.5 ms beside a runtime's own 30m of CPU, and then a job of 72 ms each second."""
        page = totals(6 + 60 * minutes, 3 + 72 * 60 * minutes, "t")
        return await collection.step(page, {"cpu_seconds": 1.8 + 1.5 * minutes, "pressure_seconds": 0})

    await collection.step(totals(0, 0, "t"))
    seen = [await after(minutes) for minutes in range(12)]
    assert (means(seen[-1]), seen[-1].metrics.reason) == ({(72, True)}, "UnitUnknown")


def test_an_idle_summary_has_no_unit():
    assert units.from_figures(Figures(mean=0.5, busy=0.05, wanted_cores=0.005)) is None


async def test_pods_that_state_different_units_get_none():
    load = Load()
    await load.minute(0, 0)
    assert means(await load.minute(10, 1, ["# UNIT t ms\n", ""])) == {(0.072, False)}
    mixed = await load.minute(10, 1, ["# UNIT t ms\n", "# UNIT t s\n"])
    assert means(mixed) == {(72, True)}
    assert "the pods say milliseconds and seconds" in mixed.metrics.message


def real_timers(test_data):
    """The metrics of captured pages whose unit is known, each with that unit and its reading."""
    for program, answer in json.loads((test_data / "metrics/answers.json").read_text()).items():
        page = gzip.decompress((test_data / f"metrics/{program}.txt.gz").read_bytes())
        for name in sorted(set(re.findall(r"(?m)^([\w:]+)_sum[ {]", page.decode()))):
            if unit := answer["unit"] if name in answer["metrics"] else units.from_name(name):
                try:
                    yield name, unit, read(page, len(page), name=name)
                except SourceError as error:
                    assert name not in answer["metrics"], error


def test_no_real_metric_gets_a_wrong_unit(test_data):
    right = 0
    for name, unit, reading in real_timers(test_data):
        assert (units.from_name(name) or reading.stated_unit) in (unit, None), name
        count, total = reading.kinds.get("", (0, 0))
        # Without its name or its help: alone, and as a pod at work would show it.
        for at_once, cores in [(None, None), (0.9, 0.9), (4, 0.2), (0.05, 0.05), (20, 0.5)] if count and total else []:
            busy = at_once and at_once / units.SECONDS_IN[unit]
            found = units.from_figures(Figures(total / count, reading.bounds[:-1], busy, cores))
            assert found in (unit, None), (name, at_once)
            right += found == unit
    assert right > 250
