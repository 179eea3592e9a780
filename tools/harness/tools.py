"""Programs from conda-forge, each fetched into .cache/ the first time that it is asked for."""

import asyncio
import fcntl
import functools
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.harness import CACHE
from tools.harness.processes import announce

KUBERNETES_VERSION = "1.34.3"

_PACKAGES = {
    ("kubernetes-server", KUBERNETES_VERSION): ["kube-apiserver", "kube-scheduler", "kube-controller-manager"],
    ("kubernetes-node", KUBERNETES_VERSION): ["kubelet", "kube-proxy"],
    ("kubernetes-client", KUBERNETES_VERSION): ["kubectl"],
    ("kubernetes-helm", "3.19.0"): ["helm3"],
    ("kubernetes-helm", "4.2.0"): ["helm"],
    ("kubernetes-kind", "0.31.0"): ["kind"],
    ("etcd", "3.4.16"): ["etcd"],
    ("valgrind", "3.27.1"): ["valgrind"],
    ("prometheus", "2.34.0"): ["prometheus"],
    ("nodejs", "24.16.0"): ["node", "npm"],
    ("qemu-execve-aarch64", "10.2.2"): ["qemu-aarch64"],
}
_FILE_NAMES = {"helm3": "helm", "qemu-aarch64": "qemu-execve-aarch64"}
_PACKAGE_OF = {name: package for package, names in _PACKAGES.items() for name in names}


class MissingToolError(Exception):
    """The program is not to be had on this machine. A test that needs it is skipped."""


@functools.cache
def tool(name: str) -> Path:
    """The pinned program, or the one on PATH where conda-forge has none. `helm` is Helm 4, and `helm3` is Helm 3."""
    from rattler.exceptions import SolverError

    if name in _PACKAGE_OF:
        try:
            return installed_prefix(*_PACKAGE_OF[name]) / "bin" / _FILE_NAMES.get(name, name)
        except SolverError as error:
            announce(f"No pinned {name} for this platform, so looking on PATH: {error}")
    if found := shutil.which(name):
        return Path(found)
    raise MissingToolError(f"{name} is not on PATH: install it with the system's package manager")


def installed_prefix(package: str, version: str) -> Path:
    prefix = CACHE / "tools" / f"{package}-{version}"
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            announce(f"Fetching {package} {version} from conda-forge")
            with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
                thread.submit(asyncio.run, _install(f"{package}=={version}", prefix)).result()
            (prefix / ".complete").touch()
    return prefix


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=CACHE / "conda")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=CACHE / "conda", show_progress=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        print(tool(argument))
