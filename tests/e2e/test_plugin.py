"""The plugin through a real port-forward, which only a kubelet can give."""

import json

from tools.harness.installation import BIN
from tools.harness.waiting import eventually


def test_top_why_and_record(api, workloads):
    def plugin(*words, **options):
        result = api.run(BIN / "kubectl-nodecpu", *words, **options)
        assert result.stderr == ""
        return result.stdout

    placed = workloads.start_consumers()
    within = f"--namespace={workloads.namespace}"

    def use_of_every_pod():
        listed = json.loads(plugin("top", "deployment/consumer", within, "-o", "json"))["pods"]
        return {pod["name"]: pod["millicores"]["current"] for pod in listed}

    use = eventually(use_of_every_pod, 60, interval=3)
    assert use.keys() == placed.keys() and all(0 < millicores < 1000 for millicores in use.values())
    workloads.wait_for_verdict("Even")
    explained = json.loads(plugin("why", "deployment/consumer", within, "-o", "json"))
    assert {each["name"]: each["node"] for each in explained["replicas"] if each["meanSeconds"]} == placed
    assert f"{workloads.namespace}/consumer: " in plugin("replay", "-", stdin=plugin("record", "consumer", within))

    api.delete(workloads.monitor)
    assert "Its duration metrics: message_processing_seconds." in plugin("why", "deployment/consumer", within)
    groups = json.loads(plugin("nodes", "-o", "json"))["groups"]
    assert {node for group in groups for node in group["nodes"]} >= set(placed.values())
