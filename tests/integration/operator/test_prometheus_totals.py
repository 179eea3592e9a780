"""A real Prometheus must give the totals that the pod's own page does, however it was told to scrape it."""

import re
import shutil
import struct
from types import SimpleNamespace

import pytest
import requests
import yaml
from aiohttp import web
from prometheus_client import CollectorRegistry, Counter, Histogram, Summary, generate_latest

from nodecpu_core.monitor import Metric
from nodecpu_operator.runtime.cpu_allowance import CpuAllowance
from nodecpu_operator.sampling.sources.fetch import Fetcher
from nodecpu_operator.sampling.sources.prometheus import Prometheus
from nodecpu_operator.sampling.sources.reading import SourceError
from nodecpu_operator.sampling.variability import variability
from nodecpu_operator.settings import Settings
from tests.integration.operator.scraping import read_page
from tools.harness.background_server import BackgroundServer
from tools.harness.processes import Process, free_port, run
from tools.harness.tools import tool
from tools.harness.waiting import eventually

OWN_LABELS = ("endpoint", "service", "job", "instance")
OPERATOR_LABELS = {"service": "shop", "endpoint": "web"}
# For each pod, its scrapes: whether they honour the application's labels, and what they add to the target's.
SCRAPES = {
    "plain": [(False, {})],
    "renamed": [(False, OPERATOR_LABELS)],
    "honoured": [(True, OPERATOR_LABELS)],
    "two-jobs": [(False, {}), (False, {})],
    "two-services": [(False, OPERATOR_LABELS | {"job": "shop", "service": name}) for name in ("shop", "headless")],
    "two-honoured": [(True, {"service": name, "container": name}) for name in ("a", "b")],
}
PROTOBUF = "application/vnd.google.protobuf; proto=io.prometheus.client.MetricFamily; encoding=delimited"


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(*fields):
    """Protocol Buffers, from pairs of a field's number and its value. The Python client has no native histograms."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        elif isinstance(value, float):
            encoded += varint(number << 3 | 1) + struct.pack("<d", value)
        else:
            encoded += varint(number << 3 | 2) + varint(len(value)) + value
    return encoded


def native_histogram(kinds):
    """`kinds` gives each kind's sum, and its counts in the buckets that end at 1, 2, 4 and so on."""
    metrics = []
    for kind, (total, counts) in kinds.items():
        steps = [now - then for then, now in zip([0, *counts], counts, strict=False)]
        deltas = [(13, 2 * step if step >= 0 else -2 * step - 1) for step in steps]
        histogram = message((1, sum(counts)), (2, total), (6, 1e-9), (12, message((2, len(counts)))), *deltas)
        metrics.append((4, message((1, message((1, b"endpoint"), (2, kind.encode()))), (7, histogram))))
    family = message((1, b"native_seconds"), (3, 4), *metrics)
    return varint(len(family)) + family


class Application(BackgroundServer):
    def __init__(self):
        self.native = {"mail": (3.0, [4]), "video": (6.0, [0, 0, 2])}
        self._registry = registry = CollectorRegistry()
        for label in OWN_LABELS:
            timer = Histogram(f"by_{label}_seconds", "h", [label], buckets=[0.1, 1], registry=registry)
            for value, seconds, count in [("/health", 1 / 1024, 10), ("/orders", 0.25, 1000)]:
                for _ in range(count):
                    timer.labels(value).observe(seconds)
        Summary("call_time", "How long a call took, in milliseconds.", registry=registry).observe(72)
        Counter("busy_us", "h", ["model"], registry=registry).labels("a").inc(44_000)
        Counter("calls", "h", ["model"], registry=registry).labels("a").inc(2)

    async def handle(self, request):
        if request.path == "/native":
            return web.Response(body=native_histogram(self.native), headers={"Content-Type": PROTOBUF})
        return web.Response(body=generate_latest(self._registry), content_type="text/plain")


def scrape_configs(port, native):
    def config(name, address, labels, **options):
        target = {"targets": [f"127.0.2.{address}:{port}"], "labels": {"namespace": "default"} | labels}
        return {"job_name": name, "static_configs": [target]} | options

    for address, (name, scrapes) in enumerate(SCRAPES.items(), 1):
        for number, (honoured, labels) in enumerate(scrapes):
            yield config(f"{name}-{number}", address, {"pod": name} | labels, honor_labels=honoured)
    # As with pushed or federated series, no `up` says which labels are the target's.
    relabelled = [{"target_label": "pod", "replacement": "pushed"}]
    yield config("gateway", 98, {}, honor_labels=True, metric_relabel_configs=relabelled)
    for number in range(2 if native else 0):
        yield config(f"native-{number}", 99, {"pod": "native"}, metrics_path="/native")


@pytest.fixture(scope="module", params=["pinned", "with native histograms"])
def served(request, tmp_path_factory):
    """The pinned Prometheus is from before native histograms, so the system's is tried as well."""
    native = request.param != "pinned"
    program = shutil.which("prometheus") if native else tool("prometheus")
    if native and not (program and re.search("native.histograms", str(run(program, "--help")))):
        pytest.skip("no Prometheus with native histograms is on PATH")
    folder, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{free_port()}"
    with Application() as application:
        configs = list(scrape_configs(application.port, native))
        settings = {"global": {"scrape_interval": "900ms", "scrape_timeout": "900ms"}, "scrape_configs": configs}
        (folder / "config.yml").write_text(yaml.safe_dump(settings))
        flags = [f"--config.file={folder}/config.yml", f"--storage.tsdb.path={folder}/data"]
        flags += [f"--web.listen-address={address}", *["--enable-feature=native-histograms"] * native]
        with Process([program, *flags], folder / "log"):
            query = f"http://{address}/api/v1/query?query=up==1"
            eventually(lambda: len(requests.get(query, timeout=5).json()["data"]["result"]) == len(configs), 60)
            yield SimpleNamespace(application=application, url=f"http://{address}", native=native)


@pytest.fixture
async def sources(served):
    fetcher = Fetcher()
    prometheus = Prometheus(Settings(namespace="nodecpu", prometheus_url=served.url))

    async def asked(pods, **metric):
        return await prometheus.read(CpuAllowance(), 10, "default", Metric(**metric), pods)

    async def scraped(**metric):
        return await read_page(fetcher, Metric(port=served.application.port, **metric))

    yield SimpleNamespace(asked=asked, scraped=scraped, prometheus=prometheus)
    fetcher.close()
    await prometheus.aclose()


@pytest.mark.parametrize("label", OWN_LABELS)
async def test_the_applications_own_labels(sources, label):
    pods = [*SCRAPES, "pushed"]
    for options, messages in [({}, 1010), ({"group_by": [label]}, 1010), ({"match_labels": {label: "/orders"}}, 1000)]:
        metric = {"name": f"by_{label}_seconds"} | options
        direct, asked = await sources.scraped(**metric), await sources.asked(pods, **metric)
        assert sum(count for count, _ in direct.kinds.values()) == messages
        assert {name: reading.kinds for name, reading in asked.items()} == dict.fromkeys(pods, direct.kinds)
        assert {(reading.created, reading.absent_labels) for reading in asked.values()} == {(direct.created, ())}
        # Each scrape has its own time, which the time of the query must not replace.
        assert len({reading.at for reading in asked.values()}) > 1


async def test_a_pair_of_counters_a_summary_and_a_misspelt_label(sources):
    pair = {"name": "busy_us_total", "count_name": "calls_total", "group_by": ["model", "mdoel"]}
    for reading in (await sources.scraped(**pair), (await sources.asked(["two-jobs"], **pair))["two-jobs"]):
        assert (reading.kinds, reading.absent_labels) == ({"a/-": (2, 44_000)}, ("mdoel",))
    assert "metric.countName" in str((await sources.asked(["plain"], name="busy_us_total"))["plain"])
    assert "without a matching cals" in str((await sources.asked(["plain"], **pair | {"count_name": "cals"}))["plain"])
    assert (await sources.asked(["plain"], name="call_time"))["plain"].kinds == {"": (1, 72)}
    for name, unit in {"call_time": "milliseconds", "calls_total": None, "absent": None}.items():
        assert await sources.prometheus.stated_unit(CpuAllowance(), 10, Metric(name=name)) == unit


async def test_a_native_histogram(served, sources):
    if not served.native:
        pytest.skip("this Prometheus has no native histograms")

    async def read(**options):
        return (await sources.asked(["native"], name="native_seconds", **options))["native"]

    before = await read()
    assert before.kinds == {"": (6, 9)}
    assert (await read(group_by=["endpoint"])).kinds == {"mail": (4, 3), "video": (2, 6)}
    assert (await read(match_labels={"endpoint": "video"})).kinds == {"": (2, 6)}
    with pytest.raises(SourceError, match=r"matches metric\.matchLabels"):
        await read(match_labels={"endpoint": "post"})

    # Two messages of 1.5 s and two of 6 s, in buckets that were not there before.
    served.application.native = {"mail": (6.0, [4, 2]), "video": (18.0, [0, 0, 2, 2])}
    query = f"{served.url}/api/v1/query?query=min(histogram_count(native_seconds))"
    eventually(lambda: requests.get(query, timeout=5).json()["data"]["result"][0]["value"][1] == "4")
    after = await read()
    assert (after.kinds, after.origin, variability(before, after, 3.75)) == ({"": (10, 24)}, before.origin, 0.6)
