"""What keeps windows from being judged shows in a condition."""

import math
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Histogram, generate_latest

from tests.unit.operator.building import Collection, replicas, totals


def histogram(count, total, buckets):
    return totals(count, total) + "".join(f'job_seconds_bucket{{le="{le}"}} {n}\n' for le, n in buckets.items())


@pytest.mark.parametrize(
    "last",
    [["+Inf"], ["1.7976931348623157e+308"], ["1.7976931348623157e+308", "+Inf"], ["9.223372036854776E9", "+Inf"]],
)
async def test_a_huge_last_bound_reads_as_infinity(last):
    collection = Collection()
    await collection.step(histogram(0, 0, dict.fromkeys([1, 3, *last], 0)))
    window = (await collection.step(histogram(2, 10, {1: 1, 3: 1} | dict.fromkeys(last, 2)))).windows[0]
    assert (window.count, window.sum_seconds, window.variability) == (2, 10, 0.9)


FIGURES = st.sampled_from([0, 1, 2, 7, 5e-324, 1e-300, 1e29, 1.7976931348623157e308]) | st.floats()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(FIGURES, max_size=4),
    st.lists(
        st.lists(st.sampled_from([0, 1, 7, 5e-324, 1e29]) | FIGURES, min_size=6, max_size=6), min_size=2, max_size=3
    ),
)
async def test_no_figure_on_a_page_raises_or_spoils_a_recording(bounds, growths):
    collection, figures = Collection({"name": "t"}), [0.0] * 6
    for growth in growths:
        figures = [total + more for total, more in zip(figures, growth, strict=True)]
        page = histogram(*figures[:2], dict(zip(bounds, figures[2:], strict=False))).replace("job_seconds", "t")
        for window in (await collection.step(page)).windows:
            assert all(math.isfinite(value) for value in msgspec.structs.astuple(window) if isinstance(value, float))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("created", [True, False], ids=["with _created", "without"])
async def test_processes_with_separate_registries_behind_one_port(seed, created):
    chance = random.Random(seed)
    registries = [CollectorRegistry() for _ in range(6)]
    timers = [Histogram("job_seconds", "h", registry=registry) for registry in registries]
    collection, judged = Collection(), []
    for _ in range(30):
        for timer in chance.choices(timers, weights=[8, 6, 4, 3, 2, 1], k=100):
            timer.observe(chance.lognormvariate(-3, 0.5))
        page = generate_latest(chance.choice(registries))
        collected = await collection.step(page if created else page.replace(b"_created", b"_other"))
        judged.append(bool(collected.windows))
    assert (collected.measured, collected.metrics.reason) == (0, "SeparateRegistries")
    assert "PROMETHEUS_MULTIPROC_DIR" in collected.metrics.message
    assert not any(judged[4:])


async def test_one_restart_inside_the_container_is_no_fault_and_a_shared_registry_ends_the_condition():
    collection = Collection()
    seen = [await collection.step(totals(count, count)) for count in (10, 20, 5, 15, 25, 35, 45)]
    assert [len(each.windows) for each in seen] == [0, 2, 0, 0, 0, 0, 2]
    assert {each.metrics.status for each in seen} == {"True"}
    seen = [await collection.step(totals(count, count)) for count in range(1, 32)]
    assert (seen[-2].metrics.reason, len(seen[-2].windows)) == ("SeparateRegistries", 0)
    assert (seen[-1].metrics.reason, len(seen[-1].windows)) == ("Available", 2)


@pytest.mark.parametrize("lag", [-1, 0, 1], ids=["the metric shows it first", "together", "the status shows it first"])
async def test_a_container_that_restarts_now_and_then_is_not_taken_for_several_processes(lag):
    collection, judged = Collection(), 0
    for minute in range(2, 26):
        pods = replicas(statuses={"main": {"containerID": f"c://{(minute + lag) // 8}"}})
        collected = await collection.step(working(minute % 8), pods=pods)
        assert collected.metrics.status == "True"
        judged += bool(collected.windows)
    assert judged == 23 - 3 * (1 + abs(lag))


@pytest.mark.parametrize(
    ("metric", "created"), [({"group_by": ["a"]}, ""), ({}, 'job_seconds_created{a="usual"} 1.8e9\n'), ({}, "")]
)
async def test_a_series_that_expires_now_and_then_costs_one_window_each_time(metric, created):
    collection, judged = Collection(metric), 0
    for minute in range(30):
        burst = totals(30, 30, labels='a="rare"') if minute % 10 < 5 else ""
        collected = await collection.step(totals(minute, minute, labels='a="usual"') + created + burst)
        judged += bool(collected.windows)
    assert (judged, collected.metrics.status) == (29 - 3, "True")


async def test_two_registries_with_different_series_are_not_taken_for_expiry():
    collection = Collection()
    for minute in range(1, 12):
        more = totals(5 * minute, minute, labels='a="second"') if minute % 2 else ""
        collected = await collection.step(totals(minute, minute, labels='a="first"') + more)
    assert (collected.metrics.reason, collected.windows) == ("SeparateRegistries", [])


async def test_one_clean_window_does_not_end_a_condition():
    collection, reasons, lost = Collection(), [], 0
    for minute in range(18):
        lost += minute % 6 != 5
        page = "".join(totals(1 + 1000 * minute * (n == 0), 1 + minute, labels=f'a="{n}"') for n in range(20 - lost))
        reasons.append((await collection.step(page)).metrics.reason)
    assert set(reasons[5:]) == {"SeriesVanishing"}


async def test_rounding_in_an_idle_sum_is_no_fall():
    collection = Collection()
    seen = [await collection.step(totals(3, total)) for total in [0.1 + 0.2 + 0.3, 0.3 + 0.2 + 0.1] * 3]
    assert all(each.windows for each in seen[1:])


def working(minute):
    return totals(minute, minute)


def expiring(minute):
    return "".join(totals(1000 * minute if n == 0 else 1, 1 + minute, labels=f'a="{n}"') for n in range(20 - minute))


@pytest.mark.parametrize(
    ("metric", "page", "statuses", "reason", "fix"),
    [
        ({}, lambda minute: totals(minute, 0), None, "NoTimeRecorded", "check metric.name"),
        ({}, lambda minute: "# TYPE job_seconds histogram\n", None, "NoMessages", "send the pods work"),
        ({}, expiring, None, "SeriesVanishing", "stop it expiring them"),
        ({}, working, lambda minute: {"containerID": f"c://{minute}"}, "Restarting", "kubectl describe pod"),
        ({}, working, lambda minute: {"state": {}, "ready": False}, "Restarting", "kubectl describe pod"),
        (
            {"group_by": ["kind", "qeue"]},
            lambda minute: totals(minute, minute, labels='kind="a",queue="b"'),
            None,
            "LabelNotFound",
            "has the label qeue, so it tells no kinds of job apart; correct metric.groupBy.",
        ),
    ],
)
async def test_a_lasting_fault_names_its_cause_and_fix(metric, page, statuses, reason, fix):
    collection = Collection(metric)
    for minute in range(11):
        collected = await collection.step(page(minute), pods=replicas(statuses=statuses and {"main": statuses(minute)}))
    assert (collected.metrics.status, collected.metrics.reason) == ("False", reason)
    assert fix in collected.metrics.message


async def test_an_idle_workload_and_a_label_that_only_some_pods_have_are_no_faults():
    collection = Collection({"group_by": ["kind"]})
    for _ in range(12):
        collected = await collection.step([totals(5, 5), totals(5, 5, labels='kind="a"')])
    assert collected.metrics.status == "True"


async def test_a_misspelt_container():
    counters = (await Collection(container="mian").step(totals(0, 0))).counters
    assert (counters.status, counters.reason) == ("False", "ContainerNotFound")
    assert "no container named mian" in counters.message and "one of: main." in counters.message


async def test_a_kernel_without_pressure_files():
    counters = (await Collection().step(totals(0, 0), {"cpu_seconds": 1})).counters
    assert (counters.status, counters.reason) == ("False", "NoPressure")
    assert counters.message.startswith("Node n ") and "psi=1" in counters.message


async def test_a_pod_that_loses_the_metric_later_is_told_which_histograms_it_has():
    collection = Collection()
    await collection.step(totals(1, 1))
    seen = [await collection.step([totals(1, 1), "# TYPE renamed_seconds histogram\n"]) for _ in range(2)]
    assert seen[0].metrics.status == "True" and "one that it has: renamed_seconds" in seen[1].metrics.message


async def test_a_pod_that_has_gone_since_it_was_selected_is_not_scraped():
    collected = await Collection().step([totals(1, 1), "# TYPE a_strangers_seconds histogram\n"], gone={"p1"})
    assert (collected.measured, collected.metrics.status) == (1, "True")
