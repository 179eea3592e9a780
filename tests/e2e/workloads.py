"""Real consumers and busy neighbours, run from the project's own image."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families

from nodecpu_core import names
from tools.cluster.images import IMAGE
from tools.harness import consumer
from tools.harness.client import NODES, ApiError, Client, Object, events, monitors, pods
from tools.harness.objects import make_monitor
from tools.harness.waiting import eventually


class Tally(NamedTuple):
    count: float
    seconds: float

    def mean_since(self, earlier: "Tally") -> float:
        return (self.seconds - earlier.seconds) / (self.count - earlier.count)


class Workloads:
    """A new namespace, with the consumer's script in it."""

    def __init__(self, api: Client) -> None:
        self.api = api
        self.namespace = api.create("/api/v1/namespaces", {"metadata": {"generateName": "test-"}})["metadata"]["name"]
        self.pods, self.monitor = pods(self.namespace), f"{monitors(self.namespace)}/consumer"
        self.deployments = f"/apis/apps/v1/namespaces/{self.namespace}/deployments"
        self.nodes = [node["metadata"]["name"] for node in api.items(NODES) if not node["spec"].get("taints")]
        self._pinning = ["--nodes", *self.nodes]
        script = {"metadata": {"name": "script"}, "data": {"consumer.py": Path(consumer.__file__).read_text()}}
        api.create(f"/api/v1/namespaces/{self.namespace}/configmaps", script)
        eventually(lambda: api.get(f"/api/v1/namespaces/{self.namespace}/serviceaccounts/default"))

    def remove(self) -> None:
        for collection in (self.deployments, monitors(self.namespace)):
            with suppress(ApiError):  # a test may have removed the CRDs
                self.api.delete(collection)
        self.api.request("DELETE", self.pods)
        self.api.delete(f"/api/v1/namespaces/{self.namespace}")
        eventually(lambda: not self.api.items(self.pods), 60, what="the pods to end")

    def _spec(self, resources: Object, *flags: str) -> Object:
        container = {
            "name": "main",
            "image": IMAGE,
            "command": ["python", "/script/consumer.py", *flags],
            "env": [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
            "ports": [{"name": "http", "containerPort": 8080}],
            "resources": resources,
            "volumeMounts": [{"name": "script", "mountPath": "/script"}],
        }
        volumes = [{"name": "script", "configMap": {"name": "script"}}]
        return {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 2}

    def _running(self, app: str, count: int) -> list[Object]:
        def running() -> list[Object]:
            found = self.api.items(self.pods, labelSelector=f"app={app}", fieldSelector="status.phase=Running")
            return found if len(found) == count else []

        return eventually(running, 60, interval=0.3)

    def deploy(self, name: str, spec: Object) -> int:
        """A Deployment of such pods, two to a node, that stays evenly spread. Gives the number of replicas."""
        labels, replicas = {"app": name}, 2 * len(self.nodes)
        spread = {
            "topologyKey": "kubernetes.io/hostname",
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": "Honor",
            "labelSelector": {"matchLabels": labels},
            "matchLabelKeys": ["pod-template-hash"],
        }
        template = {"metadata": {"labels": labels}, "spec": spec | {"topologySpreadConstraints": [spread]}}
        deployment = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        self.api.create(self.deployments, {"metadata": {"name": name}, "spec": deployment})
        return replicas

    def start_consumers(self, window: str = "1s", *, pinned: bool = False) -> dict[str, str]:
        """A Deployment `consumer` with two replicas a node, and its monitor. Gives each pod's node.

        `pinned` keeps each on its node's one CPU, where a burner can get in its way. So can the cluster's own
        processes, which cost up to 15%, so the monitor then tolerates more than that.
        """
        flags, tolerance = (self._pinning, {"tolerancePercent": 30}) if pinned else ([], {})
        spec = self._spec({"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}}, "--kilobytes=300", *flags)
        replicas = self.deploy("consumer", spec)
        make_monitor(self.api, "consumer", namespace=self.namespace, window=window, **tolerance)
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in self._running("consumer", replicas)}

    def start_burner(self, cores: float, request: str, **placement: object) -> Object:
        """A pod `burner` that uses that much CPU. `placement` is added to its spec."""
        spec = self._spec({"requests": {"cpu": request}}, f"--burn={cores}", *self._pinning) | placement
        self.api.create(self.pods, {"metadata": {"name": "burner", "labels": {"app": "burner"}}, "spec": spec})
        return self._running("burner", 1)[0]

    def status(self) -> Object:
        return self.api.get(self.monitor).get("status", {})

    def findings(self) -> dict[str, str]:
        return {pod["name"]: pod["cause"] for pod in self.status().get("slowestPods", []) if "cause" in pod}

    def wait_for_verdict(self, verdict: str) -> None:
        eventually(lambda: self.status()["verdict"] == verdict, 90, interval=0.5, what=f"the verdict {verdict}")

    def flags(self) -> dict[str, str]:
        found = self.api.items(self.pods, labelSelector=names.UNEVEN_CPU)
        return {pod["metadata"]["name"]: pod["metadata"]["labels"][names.UNEVEN_CPU] for pod in found}

    def warnings(self) -> set[tuple[str, str]]:
        """The pod and reason of each Event that the operator has sent."""
        found = self.api.items(events(self.namespace), fieldSelector="source=nodecpu-operator")
        return {(event["involvedObject"]["name"], event["reason"]) for event in found}

    def tally(self, pod: str) -> Tally:
        """What the consumer itself has measured so far."""
        text = self.api.request("GET", f"{self.pods}/{pod}:8080/proxy/metrics").text
        values = {s.name: s.value for family in text_string_to_metric_families(text) for s in family.samples}
        return Tally(values["message_processing_seconds_count"], values["message_processing_seconds_sum"])
