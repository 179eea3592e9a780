"""A monitor's status says how things stand, whatever is done to it."""

from nodecpu_core import names
from tests.integration.operator.reading import wait_for_reason
from tools.harness.client import monitors
from tools.harness.objects import make_monitor
from tools.harness.waiting import eventually

CRD = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{names.MONITORS}.{names.GROUP}"


def test_a_spec_that_only_another_release_allows_is_reported_and_a_wiped_status_comes_back(api, fleet, unharmed):
    crd = api.get(CRD)
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    fields["source"]["enum"].append("Future")
    api.replace(CRD, crd)
    fleet.add_workload("hourly", ["fast"] * 2)
    reasons = {"future": "InvalidSpec", "hourly": "Comparing", "nobody": "NoPods"}

    with unharmed():
        eventually(lambda: make_monitor(api, "future", source="Future"), what="the new schema")
        make_monitor(api, "hourly", window="1h")
        make_monitor(api, "nobody", window="1h")
        said = {name: wait_for_reason(api, name, "Ready", reason) for name, reason in reasons.items()}
        assert "source" in said["future"]

        for name, reason in reasons.items():
            wiped = api.patch(f"{monitors()}/{name}/status", {"status": None})
            assert "conditions" not in wiped.get("status", {})
            assert wait_for_reason(api, name, "Ready", reason) == said[name]

        api.patch(f"{monitors()}/future", {"spec": {"source": "Pods"}})
        wait_for_reason(api, "future", "Ready", "NoPods")
