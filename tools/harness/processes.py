"""Child processes that keep a log and never outlive their parent."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1
_given_ports: set[int] = set()


def announce(step: str) -> None:
    print(step, file=sys.stderr, flush=True)


def end_with_parent() -> None:
    LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def free_port() -> int:
    """A loopback port that nothing listens on, and that was not handed out before."""
    while True:
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            port = listener.getsockname()[1]
        if port not in _given_ports:
            _given_ports.add(port)
            return port


def run(*command: object, stdin: str | None = None, check: bool = True, **options) -> subprocess.CompletedProcess[str]:
    """Run a command to its end. A failure shows what it printed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, input=stdin or "", capture_output=True, text=True, **options)
    if check and result.returncode:
        raise AssertionError(f"{' '.join(words)} exited {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


class Process:
    """A running command. It can be stopped and started again, and its log carries on."""

    def __init__(self, command: Sequence[object], log_path: Path, env: Mapping[str, object] | None = None) -> None:
        self.command = [str(word) for word in command]
        self.env = os.environ | {name: str(value) for name, value in (env or {}).items()}
        self.log_path = log_path
        self.start()

    def start(self) -> None:
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so Ctrl-C reaches only the parent, which stops its children in order
                preexec_fn=end_with_parent,
            )

    @property
    def pid(self) -> int:
        return self.popen.pid

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def require_running(self) -> None:
        """Raise an error that `eventually` does not wait out."""
        if not self.running:
            raise RuntimeError(f"{self.command[0]} exited {self.popen.returncode}:\n{self.log()[-3000:]}")

    def wait(self, timeout: float = 30) -> int:
        return self.popen.wait(timeout)

    def pause(self) -> None:
        self.popen.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.popen.send_signal(signal.SIGCONT)

    def stop(self, timeout: float = 15) -> int:
        """Ask it to end, as a kubelet would, and return its exit code."""
        self.popen.terminate()
        self.resume()
        try:
            return self.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
