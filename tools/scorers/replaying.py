"""Runs the installed command on generated lines."""

import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path


def replay(lines: Iterable[dict]) -> dict:
    command = [Path(sys.executable).with_name("nodecpu"), "replay", "-o", "json", "-"]
    recording = "".join(json.dumps(line) + "\n" for line in lines)
    done = subprocess.run(command, input=recording, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"nodecpu replay failed: {done.stderr}")
    return json.loads(done.stdout)
