"""The source of release 0.1.0, from this clone's history."""

import tempfile
from pathlib import Path

from tools.harness import CACHE, ROOT
from tools.harness.processes import run

COMMIT = "2f2d167"


def is_in_clone() -> bool:
    return not run("git", "cat-file", "-e", f"{COMMIT}^{{commit}}", cwd=ROOT, check=False).returncode


def source() -> Path:
    folder = CACHE / f"source-{COMMIT}"
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as unfinished:
            run("git", "archive", "--prefix=source/", f"--output={unfinished}/source.tar", COMMIT, cwd=ROOT)
            run("tar", "--extract", "--file=source.tar", cwd=unfinished)
            Path(unfinished, "source").rename(folder)
    return folder
