"""Large replies from a stand-in for Prometheus, which would need gigabytes to hold this many series."""

import asyncio
import json
import tracemalloc

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from nodecpu_core.monitor import Metric
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.sampling.sources import query_turns
from nodecpu_operator.sampling.sources.prometheus import Prometheus
from nodecpu_operator.sampling.sources.prometheus_reply import TotalsReply
from nodecpu_operator.sampling.sources.prometheus_stream import SeriesStream
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.settings import Settings

METRIC = Metric(name="job_seconds", group_by=["route"])
START, END = b'{"status":"success","data":{"resultType":"vector","result":[', b"]}}"


def reply_parts(pods, routes):
    """In Prometheus's order, which is part by part. `routes` gives the routes of a pod, by its number."""

    def series(number, part, value, more=""):
        job = f'"instance":"10.0.{number // 256}.{number % 256}:80","job":"shop","pod":"p{number}"'
        return f'{{"metric":{{{job},"nodecpu_part":"{part}"{more}}},"value":[1800000000.5,"{value}"]}}'

    yield START
    for part, factor in (("count", 1), ("sum", 2)):
        for number in range(pods):
            yield "".join(
                f"""{series(number, part, number * factor, f',"route":"{route}"')},""" for route in routes(number)
            ).encode()
    yield ",".join(series(number, part, 1) for part in ("time", "up") for number in range(pods)).encode()
    yield END


def shared_routes(count):
    return lambda _: [f"/api/v1/route-{route}" for route in range(count)]


@pytest.fixture
async def read():
    """Reads what `parts` yields, as the namespace of that allowance. An Event among them holds the reply up."""
    replies = {}

    async def handle(request):
        namespace = (await request.post())["query"].split('namespace="')[1].split('"')[0]
        response = web.StreamResponse()
        await response.prepare(request)
        for part in replies[namespace]:
            await (part.wait() if isinstance(part, asyncio.Event) else response.write(part))
        return response

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    prometheus = Prometheus(Settings(namespace="nodecpu", prometheus_url=f"http://127.0.0.1:{runner.addresses[0][1]}"))

    async def read(parts, pods, allowance=None, seconds=60):
        replies[namespace := f"n{len(replies)}"] = parts
        names = [f"p{number}" for number in range(pods)]
        return await prometheus.read(allowance or CpuAllowance(100), seconds, namespace, METRIC, names)

    yield read
    await prometheus.aclose()
    await runner.cleanup()


TRICKY_TEXT = st.text(max_size=5) | st.sampled_from(["metric", '},{"metric":', "},{", '"result":[', "\\"])


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.dictionaries(TRICKY_TEXT, TRICKY_TEXT, max_size=3), max_size=6),
    st.sampled_from([{"separators": (",", ":")}, {"indent": 1}]),
    st.booleans(),
    st.integers(1, 200),
)
def test_any_labels_in_any_layout_cut_anywhere(labels, layout, value_first, step):
    order = -1 if value_first else 1
    result = [dict([("metric", each), ("value", [1, "2"])][::order]) for each in labels]
    data = {"result": result, "analysis": {"children": [{"name": "a"}, {"name": "b"}]}}
    text, found = json.dumps({"data": data, "warnings": ['},{"metric"', "x"]}, **layout).encode(), []
    stream = SeriesStream(found.append)
    for start in range(0, len(text), step):
        stream.feed(text[start : start + step])
    assert len(found) >= len(labels) - 1
    stream.finish()
    assert [series.metric for series in found] == labels


async def test_a_thousand_pods_with_two_hundred_routes(read):
    readings = await read(reply_parts(1000, shared_routes(200)), 1001)
    for number in range(1000):
        assert readings[f"p{number}"].kinds == dict.fromkeys(shared_routes(200)(number), (number, 2 * number))
    assert readings["p1000"].reason == "NoMatchingSeries"


@pytest.mark.parametrize(
    ("pods", "routes"),
    [(100, shared_routes(100)), (1000, shared_routes(1)), (20, lambda pod: [f"{pod}-{n:0100}" for n in range(100)])],
)
def test_a_reply_knows_its_size(pods, routes):
    parts, names = list(reply_parts(pods, routes)), [f"p{number}" for number in range(pods)]
    reply = TotalsReply(METRIC, names, None)
    tracemalloc.start()
    try:
        stream = SeriesStream(reply.add)
        for part in parts:
            for start in range(0, len(part), 4096):
                stream.feed(part[start : start + 4096])
        stream.finish()
        held_bytes = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held_bytes < reply.size_bytes < 2 * held_bytes


async def test_refusals(read):
    for parts, reason, said in [
        (reply_parts(500, lambda pod: [f"{pod}-{n:0900}" for n in range(50)]), "PrometheusTooLarge", "limit of 20 MiB"),
        ([START, b'{"metric":{"route":"' + b"x" * 200_000], "PrometheusTooLarge", "over 128 KiB"),
        (list(reply_parts(2, shared_routes(2)))[:-1], "PrometheusError", "not Prometheus's"),
        ([b"<html>"], "PrometheusError", "not Prometheus's"),
    ]:
        with pytest.raises(SourceError, match=said) as refusal:
            await read(parts, 500)
        assert refusal.value.reason == reason
    readings = await read(reply_parts(3, lambda pod: range([1, 501, 20_000][pod])), 3)
    assert [getattr(reading, "reason", None) for reading in readings.values()] == [None, "TooManyKinds", "TooManyKinds"]


async def test_a_namespace_with_many_slow_and_large_replies_holds_up_no_other(read, monkeypatch):
    monkeypatch.setattr(query_turns, "SMALL_REPLY_BYTES", 10_000)
    *most, end = reply_parts(20, shared_routes(20))
    greedy, released = CpuAllowance(100), asyncio.Event()
    held_up = asyncio.gather(*(read([*most, released, end], 20, greedy) for _ in range(50)))
    await asyncio.sleep(0.2)
    assert len((await read([*most, end], 20, seconds=1))["p0"].kinds) == 20
    released.set()
    assert [len(readings["p0"].kinds) for readings in await held_up] == [20] * 50


async def test_only_two_large_replies_are_held_and_small_ones_pass_them(read, monkeypatch):
    monkeypatch.setattr(query_turns, "SMALL_REPLY_BYTES", 10_000)
    *most, end = reply_parts(20, shared_routes(20))
    released = asyncio.Event()
    held_up = asyncio.gather(*(read([*most, released, end], 20) for _ in range(2)))
    await asyncio.sleep(0.3)
    assert len((await read(reply_parts(1, shared_routes(1)), 1, seconds=1))["p0"].kinds) == 1
    with pytest.raises(SourceError, match="leave a turn"):
        await read([*most, end], 20, seconds=0.25)
    released.set()
    await held_up


async def test_a_namespace_without_cpu_gives_up_its_turn(read):
    overdrawn = CpuAllowance()
    overdrawn.charge(60)
    with pytest.raises(SourceError, match="share of the operator's CPU"):
        await read(reply_parts(1, shared_routes(1)), 1, overdrawn, seconds=0.05)


async def test_a_time_without_totals_is_a_missing_sample_and_not_zero(read):
    found = await read(reply_parts(2, lambda number: ["a"] * number), 2)
    assert (found["p0"].reason, list(found["p1"].kinds)) == ("NoMatchingSeries", ["a"])
