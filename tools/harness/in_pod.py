"""Gives an agent what a kubelet would: a service account's files, and the API server's address in its environment."""

import shutil
from pathlib import Path
from urllib.parse import urlsplit

from tools.harness.chart import NAMESPACE
from tools.harness.installation import Installation
from tools.harness.objects import make_pod


class MountedAccount:
    def __init__(self, cluster: Installation, node: str, folder: Path) -> None:
        self._cluster, self.folder = cluster, folder
        spec = {"serviceAccountName": "nodecpu-agent"}
        self._pod = make_pod(cluster.api, f"token-holder-{node}", node, namespace=NAMESPACE, spec=spec)
        folder.mkdir(exist_ok=True)
        shutil.copy(cluster.plane.ca_file, folder / "ca.crt")
        self.rotate_token()

    def rotate_token(self) -> None:
        self.token = self._cluster.token("nodecpu-agent", self._pod)
        (self.folder / "next").write_text(self.token)
        (self.folder / "next").replace(self.folder / "token")

    def environment(self, server: str | None = None) -> dict[str, object]:
        address = urlsplit(server or self._cluster.plane.url)
        return {
            "KUBECONFIG": "",
            "KUBERNETES_SERVICE_HOST": address.hostname,
            "KUBERNETES_SERVICE_PORT": address.port,
            "NODECPU_SERVICE_ACCOUNT_DIR": self.folder,
        }
