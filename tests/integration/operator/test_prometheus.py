import base64

import pytest
import requests
import yaml
from aiohttp import web

from tests.integration.operator.reading import monitor_status, wait_for_reason, wait_for_verdict
from tools.harness.objects import ensure_namespace, make_monitor
from tools.harness.processes import free_port
from tools.harness.simulated_fleet import METRIC
from tools.harness.tools import tool
from tools.harness.waiting import eventually


@pytest.fixture
def start_prometheus(cluster, fleet, tmp_path):
    def start(jobs):
        """`jobs` gives each job's workers with their target labels."""
        configs = [
            {
                "job_name": job,
                "static_configs": [{"targets": [f"{w.ip}:{fleet.port}"], "labels": labels} for w, labels in targets],
            }
            for job, targets in jobs.items()
        ]
        settings = {"global": {"scrape_interval": "700ms", "scrape_timeout": "700ms"}, "scrape_configs": configs}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(settings))
        address = f"127.0.0.1:{free_port()}"
        flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
        cluster.spawn("prometheus", [tool("prometheus"), *flags, f"--web.listen-address={address}"])
        wanted = sum(map(len, jobs.values()))
        query = f"http://{address}/api/v1/query?query={METRIC}_count"
        eventually(lambda: len(requests.get(query, timeout=5).json()["data"]["result"]) == wanted, 60)
        return f"http://{address}"

    return start


def ask(api, name, app="consumer", /, **metric):
    make_monitor(
        api, name, source="Prometheus", selector={"matchLabels": {"app": app}}, metric={"name": METRIC} | metric
    )


def test_both_sources_give_the_same_verdict(cluster, api, fleet, start_prometheus):
    workers = fleet.add_workload("consumer", ["slow", "fast", "fast"])
    central = fleet.add_workload("celery", ["fast", "fast", "slow"])
    ensure_namespace(api, "other")
    twin = fleet.add_pod("consumer-1", "consumer-node-0", namespace="other")
    url = start_prometheus(
        {
            "pods": [(w, {"namespace": "default", "pod": w.name, "queue": 'a"\\\n}'}) for w in workers],
            "again": [(workers[1], {"namespace": "default", "pod": "consumer-1", "extra": "label"})],
            "a-first": [(twin, {"namespace": "other", "pod": "consumer-1", "secret": "yes"})],
            "exporter": [
                (w, {"namespace": "default", "pod": "exporter", "hostname": f"celery@{w.name}"}) for w in central
            ],
        }
    )
    operator = cluster.start_operator(f"--prometheus-url={url}")
    make_monitor(api, "consumer")
    ask(api, "asked", matchLabels={})
    ask(api, "escaped", matchLabels={"queue": 'a"\\\n}'}, groupBy=["queue"])
    ask(api, "central", "celery", podLabel="hostname")

    for name, slow in {
        "consumer": "consumer-0",
        "asked": "consumer-0",
        "escaped": "consumer-0",
        "central": "celery-2",
    }.items():
        wait_for_verdict(api, name, "UnevenNodeCpu")
        listed = eventually(lambda name=name: (s := monitor_status(api, name)).get("findings") and s)["slowestPods"]
        assert [(pod["name"], pod["cause"]) for pod in listed if "cause" in pod] == [(slow, "SlowerCpu")]
        assert listed[0]["slowdownPercent"] == pytest.approx(40, abs=4)
    lines = operator.get("/v1/namespaces/default/monitors/asked/recording").text.splitlines()
    twice = [window for window in map(yaml.safe_load, lines) if window["pod"] == "consumer-1"]
    assert sum(w["sumSeconds"] for w in twice) / sum(w["seconds"] for w in twice) == pytest.approx(0.9, abs=0.1)

    ask(api, "spying", matchLabels={"namespace": "other"})
    ask(api, "injecting", matchLabels={"queue": f'"}} or {METRIC}_count{{secret="yes'})
    ask(api, "misspelt", name="message_seconds")
    ask(api, "unlabelled", "celery")
    for name in ("spying", "injecting"):
        assert "matches metric.matchLabels" in wait_for_reason(api, name, "Ready", "NoMatchingSeries")
    assert f"one that it has: {METRIC}" in wait_for_reason(api, "misspelt", "Ready", "MetricMissing")
    assert "set metric.podLabel" in wait_for_reason(api, "unlabelled", "Ready", "NoMatchingSeries")


def test_a_real_prometheus_that_refuses_hangs_or_dies(cluster, api, fleet, start_prometheus):
    workers = fleet.add_workload("consumer", ["fast"] * 30)
    url = start_prometheus({"pods": [(w, {"namespace": "default", "pod": w.name}) for w in workers]})
    prometheus = cluster.processes[-1]
    operator = cluster.start_operator(f"--prometheus-url={url}")
    ask(api, "asked")
    wait_for_reason(api, "asked", "Ready", "Comparing")
    windows = eventually(lambda: len(lines := recorded_times(operator)) >= 5 and lines)
    counted = 'nodecpu_operator_scrapes_total{result="ok",target="prometheus"} '
    assert float(operator.get("/metrics").text.split(counted)[1].split()[0]) <= len(windows) + 4

    prometheus.pause()
    assert "did not answer" in wait_for_reason(api, "asked", "Ready", "PrometheusTimeout")
    prometheus.kill()
    assert "Connection refused" in wait_for_reason(api, "asked", "Ready", "PrometheusUnreachable")
    prometheus.command.append("--query.max-samples=1")
    prometheus.start()
    eventually(lambda: "too many samples" in wait_for_reason(api, "asked", "Ready", "PrometheusError"))


def recorded_times(operator):
    lines = operator.get("/v1/namespaces/default/monitors/asked/recording").text.splitlines()
    return {yaml.safe_load(line)["time"] for line in lines}


@pytest.mark.parametrize(
    ("flags", "header"),
    [
        (["--prometheus-token-file={}"], "Bearer s3cret"),
        (
            ["--prometheus-username=me", "--prometheus-password-file={}"],
            f"Basic {base64.b64encode(b'me:s3cret').decode()}",
        ),
    ],
)
def test_credentials_are_sent_and_never_shown(cluster, api, fleet, tmp_path, flags, header):
    gateway, _ = fleet.add_workload("consumer", ["fast"] * 2)
    seen = []

    async def refusing(request):
        seen.append((request.path, request.headers["Authorization"]))
        return web.Response(status=401, text=f"no such login: {request.headers['Authorization']}")

    gateway.handler = refusing
    (tmp_path / "secret").write_text("s3cret\n")
    flags = [flag.format(tmp_path / "secret") for flag in flags]
    cluster.start_operator(f"--prometheus-url=http://{gateway.ip}:{fleet.port}/prefix/", *flags)
    ask(api, "asked")
    message = wait_for_reason(api, "asked", "Ready", "PrometheusError")
    assert "HTTP 401" in message and header not in message
    assert seen[0] == ("/prefix/api/v1/query", header)
