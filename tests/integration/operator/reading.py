"""Reading back what the operator wrote."""

from nodecpu_core import names
from tools.harness.client import NODES, PROFILES, events, monitors, pods
from tools.harness.waiting import eventually

VERDICT_SECONDS = 60


def conditions(resource):
    return {each["type"]: each for each in resource.get("status", {}).get("conditions", [])}


def profile_condition(api, name, kind="Ready"):
    found = conditions(api.get(f"{PROFILES}/{name}"))[kind]
    return found["status"], found["reason"]


def class_of(api, node):
    return api.labels(f"{NODES}/{node}").get(names.CPU_CLASS)


def monitor_status(api, name, namespace="default"):
    return api.get(f"{monitors(namespace)}/{name}")["status"]


def wait_for_verdict(api, name, verdict, namespace="default"):
    def status_with_verdict():
        status = monitor_status(api, name, namespace)
        assert status["verdict"] == verdict, status
        return status

    return eventually(status_with_verdict, VERDICT_SECONDS)


def wait_for_reason(api, name, kind, reason, namespace="default"):
    """Returns the condition's message."""

    def condition_with_reason():
        found = conditions(api.get(f"{monitors(namespace)}/{name}"))[kind]
        assert found["reason"] == reason, found
        return found

    return eventually(condition_with_reason)["message"]


def flags(api, namespace="default"):
    flagged = api.items(pods(namespace), labelSelector=names.UNEVEN_CPU)
    return {pod["metadata"]["name"]: pod["metadata"]["labels"][names.UNEVEN_CPU] for pod in flagged}


def warnings(api):
    return sorted((e["involvedObject"]["name"], e["reason"]) for e in api.items(events()) if e["type"] == "Warning")
