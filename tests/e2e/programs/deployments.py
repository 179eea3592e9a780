"""The programs as they run in the cluster: their pods, their monitors and their recordings."""

import json
import time
from collections.abc import Iterator

from tests.e2e.programs.catalog import Program
from tests.e2e.programs.installation import APPS, Installed
from tests.e2e.programs.recording import WINDOW_SECONDS, Recording
from tests.e2e.programs.traffic import Requests
from tests.e2e.workloads import Workloads
from tools.cluster.images import IMAGE
from tools.harness.client import Object, monitors
from tools.harness.installation import BIN
from tools.harness.objects import make_monitor

USUAL_RESOURCES = {"requests": {"cpu": "100m"}, "limits": {"cpu": "1"}}
_RECORD_EVERY_SECONDS = 45 * WINDOW_SECONDS  # the operator keeps 60 windows


def _pod_spec(program: Program, installed: Installed) -> Object:
    folders = {f"folder-{number}": str(folder) for number, folder in enumerate(installed.folders)}
    container = {
        "name": "main",
        "image": IMAGE,
        "command": ["sh", "-ec", program.script],
        "workingDir": str(APPS),
        "env": [{"name": name, "value": value} for name, value in installed.environment.items()],
        "ports": [{"containerPort": program.metric["port"]}],
        "readinessProbe": {"tcpSocket": {"port": program.metric["port"]}, "periodSeconds": 3},
        "resources": USUAL_RESOURCES,
        "volumeMounts": [{"name": name, "mountPath": path, "readOnly": True} for name, path in folders.items()],
    }
    return {
        "containers": [container | program.container],
        "volumes": [{"name": name, "hostPath": {"path": path}} for name, path in folders.items()],
        "terminationGracePeriodSeconds": 2,
    }


def _serving(pod: Object) -> bool:
    ready = any(container["ready"] for container in pod["status"].get("containerStatuses", []))
    return ready and "deletionTimestamp" not in pod["metadata"]


class Deployments:
    def __init__(self, workloads: Workloads, programs: list[Program], installed: Installed, requests: Requests) -> None:
        self.workloads, self.programs, self._requests = workloads, programs, requests
        self._api, self._within = workloads.api, f"--namespace={workloads.namespace}"
        self.replicas = {
            program.name: workloads.deploy(program.name, _pod_spec(program, installed)) for program in programs
        }
        self.recordings = {program.name: Recording() for program in programs}
        self.placed: dict[str, dict[str, str]] = {}
        """Each program's serving pods, with their nodes."""
        self._record_at = float("inf")

    def start_monitors(self) -> None:
        for program in self.programs:
            spec = {"metric": program.metric, "window": f"{WINDOW_SECONDS}s"}
            make_monitor(self._api, program.name, namespace=self.workloads.namespace, **spec)
        self._record_at = time.time() + _RECORD_EVERY_SECONDS

    def watch(self, windows: float) -> Iterator[dict[str, Object]]:
        """Each monitor's status, once a window. Meanwhile the requests follow the pods, and the recordings grow."""
        end = time.time() + windows * WINDOW_SECONDS
        while time.time() < end:
            self._follow_pods()
            if time.time() > self._record_at:
                self.record()
            found = self._api.items(monitors(self.workloads.namespace))
            yield {monitor["metadata"]["name"]: monitor.get("status", {}) for monitor in found}
            time.sleep(WINDOW_SECONDS)

    def _follow_pods(self) -> None:
        serving = [pod for pod in self._api.items(self.workloads.pods) if _serving(pod)]
        urls: dict[str, list[str]] = {node: [] for node in self.workloads.nodes}
        for program in self.programs:
            own = [pod for pod in serving if pod["metadata"]["labels"]["app"] == program.name]
            self.placed[program.name] = {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in own}
            for pod in own if program.request else []:
                urls[pod["spec"]["nodeName"]].append(f"http://{pod['status']['podIP']}:{program.request}")
        self._requests.aim_at(list(urls.values()))

    def all_serving(self) -> bool:
        return all(len(self.placed[name]) == replicas for name, replicas in self.replicas.items())

    def record(self) -> None:
        self._record_at = time.time() + _RECORD_EVERY_SECONDS
        for name, recording in self.recordings.items():
            recording.add(self._api.run(BIN / "kubectl-nodecpu", "record", name, self._within).stdout)

    def change(self, program: Program) -> None:
        """Both go two pods at a time, so that the cost of starting falls on both nodes alike."""
        nodes = len(self.workloads.nodes)
        if program.change == "rollout":
            spec = {
                "strategy": {"rollingUpdate": {"maxSurge": nodes, "maxUnavailable": 0}},
                "template": {"metadata": {"labels": {"version": "2"}}},
            }
        else:
            self.replicas[program.name] += nodes
            spec = {"replicas": self.replicas[program.name]}
        self._api.patch(f"{self.workloads.deployments}/{program.name}", {"spec": spec})

    def resize(self, pod: str, resources: Object) -> None:
        patch = json.dumps({"spec": {"containers": [{"name": "main", "resources": resources}]}})
        self._api.kubectl("patch", "pod", pod, self._within, "--subresource=resize", f"--patch={patch}")
