"""Asks the leading operator for what is never stored in the API server, through a port-forward."""

import contextlib
import http.client
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from urllib.parse import quote, urlsplit

import msgspec

from nodecpu_cli.errors import UserError
from nodecpu_cli.plugin.cluster import Cluster, ForbiddenError
from nodecpu_cli.plugin.port_forward import forward_to_operator
from nodecpu_core import names
from nodecpu_core.api_paths import PODS, PROFILES, pods_in
from nodecpu_core.formats import some
from nodecpu_core.kube.pods import Pod
from nodecpu_core.model import Model
from nodecpu_core.report import Report, Usage
from nodecpu_core.verdict import MonitorStatus, PodSummary

_TIMEOUT_SECONDS = 60
_PODS_AT_A_TIME = 1000  # The operator holds each answer in memory.
_USUAL_NAMESPACE = "nodecpu"


class LiveMonitor(Model):
    status: MonitorStatus
    pods: list[PodSummary]


class HistogramEndpoint(Model):
    port: int | str
    path: str
    histograms: list[str]


class _NodeReports(Model):
    reports: dict[str, Report]
    errors: dict[str, str]


class OperatorLink:
    def __init__(self, cluster: Cluster, operator: str | None) -> None:
        """`operator` is its namespace or its URL."""
        self._cluster = cluster
        self._url = operator if operator and "://" in operator else None
        self._namespace = None if self._url else operator
        self._within = f"/v1/namespaces/{cluster.namespace}"

    def monitor(self, name: str) -> LiveMonitor:
        return LiveMonitor.model_validate_json(self._ask(f"{self._within}/monitors/{name}"))

    def recording(self, name: str) -> bytes:
        return self._ask(f"{self._within}/monitors/{name}/recording")

    def endpoints(self, pod: str) -> list[HistogramEndpoint]:
        return [
            HistogramEndpoint(**each)
            for each in msgspec.json.decode(self._ask(f"{self._within}/pods/{pod}/histograms"))
        ]

    def usage(self, pods: Sequence[Pod]) -> tuple[dict[str, Usage], dict[str, str]]:
        """Use by pod UID, and what is wrong with each node that gave none."""
        found: dict[str, Usage] = {}
        failures: dict[str, str] = {}
        by_node = sorted(pods, key=lambda pod: pod.spec.node_name)
        batches = (by_node[start : start + _PODS_AT_A_TIME] for start in range(0, len(pods), _PODS_AT_A_TIME))
        with ThreadPoolExecutor(2) as pool:  # One answer is read while the operator gathers the next.
            for use, failed in pool.map(self._usage, batches):
                found |= use
                failures |= failed
        return found, failures

    def _usage(self, pods: Sequence[Pod]) -> tuple[dict[str, Usage], dict[str, str]]:
        wanted: defaultdict[str, list[str]] = defaultdict(list)
        for pod in pods:
            wanted[pod.spec.node_name].append(pod.cgroup_id)
        answer = _NodeReports.model_validate_json(self._ask("/v1/reports", msgspec.json.encode(wanted)))
        found = {}
        for pod in pods:
            report = answer.reports.get(pod.spec.node_name)
            if report and (counters := report.pods.get(pod.cgroup_id)) and counters.usage:
                found[pod.metadata.uid] = counters.usage
        blind = {node: "has an agent that finds no pod cgroups" for node, r in answer.reports.items() if not r.pods}
        return found, answer.errors | blind

    def _ask(self, path: str, body: bytes | None = None) -> bytes:
        try:
            connection = self._connect()
            try:
                connection.request("POST" if body else "GET", path, body)
                reply = connection.getresponse()
                answer = reply.read()
            finally:
                connection.close()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise UserError(f"cannot reach the operator at {self._url or self._leader.name}: {error}") from None
        if reply.status != 200:
            raise UserError(f"the operator answered {reply.status}: {answer[:300].decode(errors='replace')}")
        return answer

    def _connect(self) -> http.client.HTTPConnection:
        if self._url:
            return http.client.HTTPConnection(urlsplit(self._url).netloc, timeout=_TIMEOUT_SECONDS)
        pod = self._leader
        port = pod.port_named(names.PORT_NAME)
        if port is None:
            raise UserError(f"the operator's pod {pod.name} has no port named {names.PORT_NAME}; see --operator")
        connection = http.client.HTTPConnection("localhost")
        connection.sock = forward_to_operator(self._cluster.access, pod.metadata.namespace, pod.name, port)
        connection.sock.settimeout(_TIMEOUT_SECONDS)
        return connection

    @cached_property
    def _leader(self) -> Pod:
        cluster = self._cluster
        pods = self._operator_pods()
        namespaces = sorted({pod.metadata.namespace for pod in pods})
        if len(namespaces) > 1:  # Any tenant can put the operator's labels on a pod.
            raise UserError(f"pods in {some(namespaces)} claim to be the operator; name its namespace with --operator")
        running = [pod for pod in pods if pod.running]
        if not running:
            cluster.names(PROFILES, fieldSelector="metadata.name=none")  # Raises if even the CRDs are missing.
            where = f"; see `kubectl get pods -n {namespaces[0]}`" if namespaces else ": install the Helm chart"
            raise UserError(f"no nodecpu operator is running{where}")
        if len(running) == 1:
            return running[0]
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespaces[0]}/leases"
        holder = cluster.get(leases, names.LEASE, dict)["spec"].get("holderIdentity") or ""
        return next((pod for pod in running if holder.startswith(f"{pod.name}_")), running[0])

    def _operator_pods(self) -> list[Pod]:
        if not self._namespace:
            with contextlib.suppress(ForbiddenError):
                return self._cluster.items(PODS, Pod, labelSelector=names.OPERATOR_SELECTOR)
        namespace = quote(self._namespace or _USUAL_NAMESPACE, safe="")
        return self._cluster.items(pods_in(namespace), Pod, labelSelector=names.OPERATOR_SELECTOR)
