import json
import re

import requests
import yaml

from tools.harness import CHART
from tools.harness.objects import make_monitor
from tools.harness.processes import free_port
from tools.harness.tools import tool
from tools.harness.waiting import eventually

DASHBOARD = (CHART / "files/dashboard.json").read_text()


def test_every_query_finds_data_in_a_real_prometheus(cluster, api, fleet, tmp_path):
    fleet.add_workload("consumer", ["slow", "fast", "fast"])
    make_monitor(api, "consumer")
    operators = [cluster.start_operator() for _ in range(2)]
    # As the PodMonitor has it: the target's own namespace gives way to that of a series.
    targets = {"targets": [f"127.0.0.1:{operator.port}" for operator in operators], "labels": {"namespace": "nodecpu"}}
    job = {"job_name": "nodecpu", "honor_labels": True, "scrape_interval": "1s", "static_configs": [targets]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]
    cluster.spawn("prometheus", [tool("prometheus"), *flags, f"--web.listen-address={address}"])

    def values(query):
        query = query.replace("$namespace", "default").replace("$__rate_interval", "1m")
        reply = requests.get(f"http://{address}/api/v1/query", {"query": query}, timeout=5).json()
        assert reply["status"] == "success", reply
        return [float(series["value"][1]) for series in reply["data"]["result"]]

    queries = {p["title"]: [target["expr"] for target in p["targets"]] for p in json.loads(DASHBOARD)["panels"]}
    eventually(lambda: values(queries["Monitors uneven by node CPU"][0]) == [1], 90, interval=1)
    assert [query for panel in queries.values() for query in panel if not values(query)] == []
    assert values(queries["Profiled nodes"][0]) == [3]
    assert values(queries["Leading operators"][0]) == [1]
    assert len(values(queries["Speed by CPU class"][0])) == 2
    named = set(re.findall(r"nodecpu_\w+", DASHBOARD + (CHART / "files/alerts.yaml").read_text()))
    assert [metric for metric in named if not values(metric)] == []
