"""Runs the installed command on generated lines."""

import json
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

JsonObject = dict[str, Any]


def replay(lines: Iterable[JsonObject]) -> JsonObject:
    command = [str(Path(sys.executable).with_name("nodecpu")), "replay", "-o", "json", "-"]
    recording = "".join(json.dumps(line) + "\n" for line in lines)
    done = subprocess.run(command, input=recording, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"nodecpu replay failed: {done.stderr}")
    reply: JsonObject = json.loads(done.stdout)
    return reply
