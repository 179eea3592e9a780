"""Access from inside a pod."""

import contextlib
import os
from pathlib import Path

from nodecpu_core.access.api_access import AccessError, ApiAccess
from nodecpu_core.access.proxies import proxy_for

SERVICE_ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def _read(path: Path) -> str:
    try:
        content = path.read_text(errors="replace").strip()
    except OSError as error:
        raise AccessError(f"cannot read {path}: {error.strerror}") from None
    if not content:
        raise AccessError(f"{path} is empty")
    return content


def service_account_access(folder: Path) -> ApiAccess:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and port.isdecimal()):
        raise AccessError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT name no API server")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    token_file, ca_file = folder / "token", folder / "ca.crt"
    token = _read(token_file)
    _read(ca_file)

    def login_headers() -> dict[str, str]:
        nonlocal token
        with contextlib.suppress(AccessError):  # While the file is being replaced, the last token still holds.
            token = _read(token_file)
        return {"authorization": f"Bearer {token}"}

    return ApiAccess(server, login_headers, proxy_for(server), str(ca_file))
