"""nodecpu on a control plane without kubelets: the chart's CRDs, rights and policies, and the daemons as processes."""

import itertools
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import requests
import yaml

from nodecpu_core import names
from tools.harness import chart
from tools.harness.chart import NAMESPACE
from tools.harness.client import NODES, PROFILES, ApiError, Client, Object, monitors, pods
from tools.harness.control_plane import ControlPlane
from tools.harness.objects import ensure_namespace, make_node, make_pod, profile_for
from tools.harness.processes import Process, free_port, run
from tools.harness.waiting import eventually

AGENT_USER = f"system:serviceaccount:{NAMESPACE}:nodecpu-agent"
OPERATOR_USER = f"system:serviceaccount:{NAMESPACE}:nodecpu-operator"
BIN = Path(sys.executable).parent
BOOT_ID = Path("/proc/sys/kernel/random/boot_id").read_text().strip()

_WORKLOADS = ["deployments", "replicasets", "statefulsets", "daemonsets"]


def labels_of(selector: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in selector.split(","))


class Daemon(Process):
    """A process that serves HTTP on a loopback port."""

    def __init__(self, command: Sequence[object], log_path: Path, env: dict[str, object], port: int) -> None:
        super().__init__(command, log_path, env)
        self.port = port
        self.url = f"http://127.0.0.1:{port}"

    def get(self, path: str, **params: object) -> requests.Response:
        return requests.get(self.url + path, params=params, timeout=10, proxies={"http": ""})

    def wait_until_ready(self, timeout: float = 60) -> None:
        def daemon_ready() -> bool:
            self.require_running()
            return self.get("/readyz").ok

        eventually(daemon_ready, timeout)


class Installation:
    def __init__(self, plane: ControlPlane, values: Object | None = None) -> None:
        """Apply all of the chart but its pods, and wait until the API server enforces it."""
        self.plane, self.api = plane, plane.api
        self.processes: list[Process] = []
        self.programs = BIN
        self._serial = itertools.count(1)
        ensure_namespace(self.api, NAMESPACE)
        objects = [o for o in chart.render("--no-hooks", values=values) if o["kind"] not in ("DaemonSet", "Deployment")]
        self.api.kubectl("apply", "--server-side", "--filename=-", stdin=yaml.safe_dump_all(objects))
        eventually(lambda: self.api.get(PROFILES) and self.api.get(monitors()), what="the CRDs")
        if any(o["kind"] == "ValidatingAdmissionPolicy" for o in objects):
            self._wait_for_policies()

    def _wait_for_policies(self) -> None:
        unbound = Client(self.plane.write_kubeconfig("unbound", self.token("nodecpu-agent")))
        node = {"metadata": {"name": "any", "uid": "any"}, "status": {"nodeInfo": {"bootID": "any"}}}

        def policy_in_force() -> bool:
            try:
                unbound.create(PROFILES, profile_for(node), dryRun="All")
            except ApiError as error:
                return "ValidatingAdmissionPolicy" in str(error)
            return False

        eventually(policy_in_force)

    def token(self, account: str, pod: Object | None = None, namespace: str = NAMESPACE) -> str:
        """A new token for a service account. One that is bound to a pod dies with it."""
        spec: Object = {"expirationSeconds": 86_400}
        if pod:
            spec["boundObjectRef"] = {"kind": "Pod", "name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.api.create(path, {"spec": spec})["status"]["token"]

    def add_node(self, name: str, **options) -> Object:
        """A Node that stands for this machine, so that a real agent's profile matches it."""
        return make_node(self.api, name, boot_id=BOOT_ID, **options)

    def agent_pod(self, node: str, port: int, ip: str = "127.0.0.1") -> Object:
        """The node's agent pod, through which the operator finds that address. It replaces any earlier one."""
        name = f"nodecpu-agent-{node}"
        self.api.delete(pods(NAMESPACE), fieldSelector=f"metadata.name={name}")
        labels, spec = labels_of(names.AGENT_SELECTOR), {"serviceAccountName": "nodecpu-agent"}
        return make_pod(self.api, name, node, namespace=NAMESPACE, labels=labels, ip=ip, port=port, spec=spec)

    def agent_kubeconfig(self, node: str, port: int = 8080, server: str | None = None) -> Path:
        token = self.token("nodecpu-agent", self.agent_pod(node, port))
        return self.plane.write_kubeconfig(f"agent-{next(self._serial)}", token, server)

    def operator_kubeconfig(self, server: str | None = None) -> Path:
        return self.plane.write_kubeconfig(f"operator-{next(self._serial)}", self.token("nodecpu-operator"), server)

    def start_agent(
        self, node: str, *flags: object, wrapper: Sequence[object] = (), server: str | None = None, **options
    ) -> Daemon:
        """Start the agent, making its Node if there is none. `wrapper` is a command to run it under."""
        if not self.api.find(f"{NODES}/{node}"):
            self.add_node(node)
        port = free_port()
        command = [*wrapper, *self._program("nodecpu-agent"), f"--node-name={node}", *flags]
        env = {"KUBECONFIG": self.agent_kubeconfig(node, port, server), "NODECPU_STARTUP_JITTER": 0}
        return self._start_daemon(f"agent-{node}", command, port, env, **options)

    def start_operator(self, *flags: object, server: str | None = None, **options) -> Daemon:
        command = [*self._program("nodecpu-operator"), f"--namespace={NAMESPACE}", *flags]
        env = {"KUBECONFIG": self.operator_kubeconfig(server)}
        return self._start_daemon("operator", command, free_port(), env, **options)

    def _program(self, name: str) -> list[Path]:
        return [self.programs / "python", self.programs / name]

    def _start_daemon(
        self, name: str, command: list[object], port: int, usual: dict, *, env: dict | None = None, wait: bool = True
    ) -> Daemon:
        daemon = Daemon([*command, f"--listen=127.0.0.1:{port}"], self._log_path(name), usual | (env or {}), port)
        self.processes.append(daemon)
        if wait:
            daemon.wait_until_ready()
        return daemon

    def spawn(self, name: str, command: Sequence[object], **env: object) -> Process:
        """Start any other process, which `reset` ends."""
        self.processes.append(Process(command, self._log_path(name), env))
        return self.processes[-1]

    def _log_path(self, name: str) -> Path:
        return self.plane.folder / f"{name}-{next(self._serial)}.log"

    def stop_processes(self) -> None:
        while self.processes:
            self.processes.pop().kill()

    def reset(self) -> None:
        """Return to a fresh install. Namespaces stay, empty."""
        self.stop_processes()
        self.programs = BIN
        self.plane.api_server.resume()
        if not self.plane.api_server.running:
            self.plane.restart_api_server()
        kinds = [("/apis/apps/v1", kind) for kind in _WORKLOADS]
        kinds += [("/apis/batch/v1", "jobs"), ("/api/v1", "pods"), ("/api/v1", "events")]
        kinds += [(f"/apis/{names.API_VERSION}", names.MONITORS)]
        for group, kind in kinds:
            for namespace in {item["metadata"]["namespace"] for item in self.api.items(f"{group}/{kind}")}:
                self.api.delete(f"{group}/namespaces/{namespace}/{kind}")
        for collection in (PROFILES, NODES, f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"):
            self.api.delete(collection)
        self.plane.forget_requests()


def last_words(daemon: str, *flags: str, **env: str) -> str:
    """The one line with which a daemon gives up, when it has only these flags and settings."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("KUBE", "NODECPU_"))}
    result = run(BIN / f"nodecpu-{daemon}", *flags, env=inherited | env, check=False, timeout=60)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line
