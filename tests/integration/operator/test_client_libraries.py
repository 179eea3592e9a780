"""The scraper against what real Python, Node.js and Go programs serve."""

import socket

import prometheus_client
import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from nodecpu_core.monitor import Metric
from nodecpu_operator.sampling.sources.fetch import Fetcher
from tests.integration.operator.scraping import read_page
from tools.harness.processes import Process, free_port, run
from tools.harness.tools import tool
from tools.harness.waiting import eventually

NODE_APP = """
const client = require("prom-client");
client.collectDefaultMetrics();
if (process.argv[2] === "openmetrics") client.register.setContentType(client.openMetricsContentType);
const jobs = new client.Histogram({name: "job_duration_ms", help: "h", labelNames: ["kind"], buckets: [10, 1000]});
jobs.observe({kind: "mail"}, 5); jobs.observe({kind: "mail"}, 15); jobs.observe({kind: "video"}, 2000);
new client.Summary({name: "idle_seconds", help: "h"});
require("http").createServer(async (_, reply) => {
  reply.setHeader("Content-Type", client.register.contentType);
  reply.end(await client.register.metrics());
}).listen(Number(process.argv[1]), "127.0.0.1");
"""


@pytest.fixture
async def read():
    fetcher = Fetcher()

    async def read(port, name, ip="127.0.0.1", **metric):
        return await read_page(fetcher, Metric(name=name, port=port, **metric), ip)

    yield read
    fetcher.close()


@pytest.mark.parametrize("ip", ["127.0.0.1", "::1"])
async def test_python(read, ip):
    if ip == "::1" and not socket.has_dualstack_ipv6():
        pytest.skip("this machine has no IPv6")
    registry = prometheus_client.CollectorRegistry()
    jobs = prometheus_client.Histogram("job_seconds", "h", ["kind", "result"], registry=registry)
    calls = prometheus_client.Summary("call_seconds", "h", registry=registry)
    prometheus_client.Histogram("unused_seconds", "h", ["kind"], registry=registry)
    prometheus_client.Counter("done", "h", registry=registry)
    for kind, result, seconds in [("mail", "ok", 1), ("mail", "failed", 2), ('odd "},\n', "ok", 4)]:
        jobs.labels(kind, result).observe(seconds)
    calls.observe(0.25)
    server, _ = prometheus_client.start_http_server(0, ip, registry)
    port = server.server_port
    try:
        assert (await read(port, "job_seconds_bucket", ip)).kinds == {"": (3, 7)}
        assert (await read(port, "job_seconds", ip, group_by=["kind"])).kinds == {"mail": (2, 3), 'odd "},\n': (1, 4)}
        assert (await read(port, "job_seconds", ip, match_labels={"result": "ok"})).kinds == {"": (2, 5)}
        assert (await read(port, "call_seconds_sum", ip)).kinds == {"": (1, 0.25)}
        assert (await read(port, "unused_seconds", ip)).kinds == {}
        assert (await read(port, "done_total", ip)).reason == "WrongType"
        assert "call_seconds, job_seconds, unused_seconds" in str(await read(port, "nope", ip))
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="module")
def node_modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    run(tool("node"), tool("npm"), "install", "--no-audit", "--no-fund", f"--prefix={folder}", "prom-client@15.1.3")
    return folder / "node_modules"


@pytest.mark.parametrize("style", ["text", "openmetrics"])
async def test_node_js(read, node_modules, tmp_path, style):
    port = free_port()
    with Process([tool("node"), "-e", NODE_APP, port, style], tmp_path / "log", {"NODE_PATH": node_modules}):
        served = eventually(lambda: requests.get(f"http://127.0.0.1:{port}", timeout=5))
        assert ("# EOF" in served.text) == (style == "openmetrics")
        jobs = await read(port, "job_duration_ms", group_by=["kind"])
        assert jobs.kinds == {"mail": (2, 20), "video": (1, 2000)}
        assert (list(jobs.bounds), list(jobs.buckets)) == ([10, 1000, float("inf")], [1, 2, 3])
        assert (await read(port, "idle_seconds")).kinds == {"": (0, 0)}


@pytest.mark.parametrize("name", ["etcd_disk_backend_commit_duration_seconds", "go_gc_duration_seconds"])
async def test_go(read, plane, name):
    def totals():
        families = text_string_to_metric_families(requests.get(f"{plane.etcd_url}/metrics", timeout=5).text)
        samples = {sample.name: sample.value for family in families for sample in family.samples}
        return samples[f"{name}_count"], samples[f"{name}_sum"]

    before = totals()
    ours = (await read(int(plane.etcd_url.rpartition(":")[2]), name)).kinds[""]
    assert before <= ours <= totals()
    assert ours[0] > 0
