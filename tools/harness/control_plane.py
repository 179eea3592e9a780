"""A real etcd and kube-apiserver as child processes, with a scheduler and a controller manager on request."""

import json
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Self

import requests
import trustme
import yaml

from tools.harness.client import NODES, Client
from tools.harness.processes import Process, free_port
from tools.harness.tools import tool
from tools.harness.waiting import eventually

SERVICE_RANGE = "10.96.0.0/16"
_SERVICE_ADDRESS = "10.96.0.1"
_WRITES = {"create", "update", "patch", "delete", "deletecollection"}
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}


class Request(NamedTuple):
    """A request by a service account. `resource` is as in RBAC: `nodes`, `nodecpuprofiles/status`."""

    user: str
    verb: str
    resource: str
    name: str | None
    code: int


class ControlPlane:
    """Starts on entering a `with` block, and leaves nothing behind.

    `address` is where kubelets reach it. Without one it listens on loopback, and suits Nodes that have no kubelet.
    """

    def __init__(self, *, audit: bool = True, address: str | None = None, flags: Sequence[str] = ()) -> None:
        self._audit, self._flags = audit, flags
        self._has_kubelets = address is not None
        self.host = address or "127.0.0.1"
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as self._stack:
            self.folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="nodecpu-")))
            self.port = free_port()
            self.url = f"https://{self.host}:{self.port}"
            self._make_credentials()
            self._start_etcd()
            self._start_api_server()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def spawn(self, name: str, command: Sequence[object], **env: object) -> Process:
        """Start a process that ends with the control plane, if not before."""
        return self._stack.enter_context(Process(command, self.folder / f"{name}.log", env))

    def _make_credentials(self) -> None:
        self.authority = trustme.CA()
        self.ca_file, self.certificate_file, self.key_file = (self.folder / f"{n}.pem" for n in ("ca", "api", "key"))
        certificate = self.authority.issue_cert(self.host, _SERVICE_ADDRESS, "kubernetes.default.svc")
        self.authority.cert_pem.write_to_path(self.ca_file)
        certificate.cert_chain_pems[0].write_to_path(self.certificate_file)
        certificate.private_key_pem.write_to_path(self.key_file)
        self.admin_token = secrets.token_hex()
        (self.folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("admin", self.admin_token)
        self.api = Client(self.kubeconfig)

    def write_kubeconfig(self, name: str, token: str, server: str | None = None) -> Path:
        """`server` replaces the API server's address, as for a proxy that serves `certificate_file` and `key_file`."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.ca_file)}
        path = self.folder / f"{name}.kubeconfig"
        content = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        path.write_text(yaml.safe_dump(content))
        return path

    def _start_etcd(self) -> None:
        self.etcd_url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        command = [
            tool("etcd"),
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 * 2**30}",  # 150,000 pods come close to the default
        ]
        self.etcd = self.spawn("etcd", command, ETCD_UNSUPPORTED_ARCH="arm64")

    def _start_api_server(self) -> None:
        command = [
            tool("kube-apiserver"),
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={self.host}",
            f"--advertise-address={self.host}",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.certificate_file}",
            f"--tls-private-key-file={self.key_file}",
            f"--token-auth-file={self.folder}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self.key_file}",
            f"--service-account-signing-key-file={self.key_file}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--kubelet-preferred-address-types=InternalIP",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",  # as on OpenShift
            *self._flags,
        ]
        if not self._has_kubelets:
            # These two wait for controllers that make default accounts and remove the not-ready taint.
            command += ["--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"]
            command += ["--endpoint-reconciler-type=none"]
        if self._audit:
            (self.folder / "audit.yaml").write_text(yaml.safe_dump(_AUDIT_POLICY))
            command += [f"--audit-policy-file={self.folder}/audit.yaml", f"--audit-log-path={self.folder}/audit.jsonl"]
            command += ["--audit-log-maxsize=100000"]
        self._audit_offset = 0
        self.api_server = self.spawn("kube-apiserver", command)
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        def api_server_ready() -> object:
            self.api_server.require_running()
            return self.api.request("GET", "/readyz") and self.api.get("/api/v1/namespaces/default")

        eventually(api_server_ready, 120)

    def restart_api_server(self) -> None:
        """Start it again on the same port, killing it first if it still runs."""
        self.api_server.kill()
        self.api_server.start()
        self.wait_until_ready()

    def compact(self) -> None:
        """Drop etcd's history. Once the API server has restarted too, older resource versions get 410 Gone."""
        revision = self.api.get(NODES, limit=1)["metadata"]["resourceVersion"]
        body = {"revision": revision, "physical": True}
        requests.post(f"{self.etcd_url}/v3/kv/compaction", json=body, timeout=30).raise_for_status()

    def _start_controller(self, name: str, *flags: str) -> Process:
        common = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        return self.spawn(name, [tool(name), *common, *flags])

    def start_scheduler(self) -> Process:
        return self._start_controller("kube-scheduler")

    def start_controller_manager(self) -> Process:
        controllers = "*" if self._has_kubelets else "*,-node-lifecycle-controller"
        flags = [f"--controllers={controllers}", f"--root-ca-file={self.ca_file}", "--kube-api-qps=200"]
        return self._start_controller("kube-controller-manager", *flags, f"--flex-volume-plugin-dir={self.folder}/flex")

    def requests(self, user: str | None = None) -> list[Request]:
        """What service accounts, or that one, have asked for since `forget_requests`."""
        with (self.folder / "audit.jsonl").open("rb") as log:
            log.seek(self._audit_offset)
            entries = [json.loads(line) for line in log if line.endswith(b"\n")]
        found = {}
        for entry in entries:
            if (target := entry.get("objectRef")) and user in (None, entry["user"]["username"]):
                resource = "/".join(filter(None, (target.get("resource"), target.get("subresource"))))
                code = entry.get("responseStatus", {}).get("code", 0)
                request = Request(entry["user"]["username"], entry["verb"], resource, target.get("name"), code)
                found[entry["auditID"]] = request  # a watch is logged at its start and at its end
        return list(found.values())

    def writes(self, user: str | None = None) -> list[Request]:
        """The requests that write, refused ones too. A leader's renewals of its Lease are left out."""
        return [request for request in self.requests(user) if request.verb in _WRITES and request.resource != "leases"]

    def forget_requests(self) -> None:
        if self._audit:
            self._audit_offset = (self.folder / "audit.jsonl").read_bytes().rfind(b"\n") + 1
