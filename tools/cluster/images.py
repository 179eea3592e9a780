"""Image archives, built without Docker or a registry."""

import os
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from tools.cluster import first_release
from tools.harness import CACHE, CHART, ROOT
from tools.harness.processes import announce, run
from tools.harness.tools import tool

_REPOSITORY = yaml.safe_load((CHART / "values.yaml").read_text())["image"]["repository"]
IMAGE = f"{_REPOSITORY}:{yaml.safe_load((CHART / 'Chart.yaml').read_text())['appVersion']}"
FIRST_RELEASE_IMAGE = f"{_REPOSITORY}:{first_release.COMMIT}"
PAUSE = "localhost/pause:1"

_FOLDER = CACHE / "images"
_BASE = "localhost/debian-python:1"
_SETTINGS = {"CONTAINERS_STORAGE_CONF": str(_FOLDER / "storage.conf"), "BUILDAH_ISOLATION": "chroot"}


def _buildah(*arguments: object, check: bool = True):
    return run(tool("buildah"), *arguments, check=check, env=os.environ | _SETTINGS)


def _exists(image: str) -> bool:
    return not _buildah("inspect", "--type=image", image, check=False).returncode


def _import(image: str, files: Path, *configuration: str) -> None:
    container = _buildah("from", "scratch").stdout.strip()
    _buildah("add", container, files, "/")
    _buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", *configuration, container)
    _buildah("commit", "--rm", container, image)
    files.unlink()


def _export(image: str, name: str) -> Path:
    archive = _FOLDER / f"{name}.tar"
    archive.unlink(missing_ok=True)
    _buildah("push", image, f"docker-archive:{archive}:{image}")
    return archive


def _build(image: str, source: Path) -> None:
    settings = ["BUILDER=buildah", f"IMAGE={image}", f"BASE_IMAGE={_BASE}"]
    run("make", "image", *settings, cwd=source, env=os.environ | _SETTINGS)


def _first_release_archive() -> Path:
    archive = _FOLDER / f"nodecpu-{first_release.COMMIT}.tar"
    if not archive.exists():
        announce("Building the image of 0.1.0 (once)")
        _build(FIRST_RELEASE_IMAGE, first_release.source())
        _export(FIRST_RELEASE_IMAGE, "unfinished").rename(archive)
        _buildah("rmi", FIRST_RELEASE_IMAGE)
    return archive


def build_archives(*, with_first_release: bool = False) -> list[Path]:
    """The project's image on a Debian stand-in for its base, an image for pod sandboxes, and on request 0.1.0's."""
    _FOLDER.mkdir(parents=True, exist_ok=True)
    storage = f'[storage]\ndriver = "vfs"\ngraphroot = "{_FOLDER}/storage"\nrunroot = "{_FOLDER}/run"\n'
    (_FOLDER / "storage.conf").write_text(storage)
    files = _FOLDER / "files.tar"
    if not _exists(_BASE):
        announce("Making a base image from Debian's packages (about a minute, once)")
        run(
            tool("mmdebstrap"),
            "--variant=essential",
            "--include=python3,python3-venv,ca-certificates",
            "bookworm",
            files,
        )
        _import(_BASE, files)
    if not _exists(PAUSE):
        with tarfile.open(files, "w", dereference=True) as archive:
            archive.add(tool("busybox"), "sleep")
        _import(PAUSE, files, '--entrypoint=["/sleep", "infinity"]')
    announce("Building the image")
    with ThreadPoolExecutor() as pool:
        older = [pool.submit(_first_release_archive)] if with_first_release else []
        _build(IMAGE, ROOT)
        archives = [_export(IMAGE, "nodecpu"), _export(PAUSE, "pause"), *(build.result() for build in older)]
    _buildah("rmi", "--prune")
    return archives
