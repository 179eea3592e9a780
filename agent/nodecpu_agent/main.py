"""`nodecpu-agent`: starts every loop, and ends when any of them does."""

import gc
import queue
import signal
import threading
from collections.abc import Callable

from nodecpu_agent.agent import Agent
from nodecpu_agent.hardware.inventory import NoCpus
from nodecpu_agent.server import AgentServer
from nodecpu_agent.settings import AgentSettings
from nodecpu_core.fatal import give_up


def main() -> None:
    endings: queue.SimpleQueue[BaseException] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: endings.put(SystemExit()))

    def start(loop: Callable[[], None]) -> None:
        def run() -> None:
            try:
                loop()
            except BaseException as error:
                endings.put(error)

        threading.Thread(target=run, daemon=True).start()

    settings = AgentSettings.from_command_line()
    if not settings.cgroup_root.is_dir():
        give_up(f"--cgroup-root (or NODECPU_CGROUP_ROOT): {settings.cgroup_root} is not a directory")
    agent = Agent(settings)
    try:
        server = AgentServer(settings.address, agent)
    except OSError as error:
        give_up(f"cannot listen on {settings.listen}: {error.strerror}")
    gc.collect()
    gc.freeze()  # spares every later collection a walk over the imported modules
    start(server.run)
    start(lambda: agent.run(start))
    ending = endings.get()
    if isinstance(ending, NoCpus):
        give_up(str(ending))
    raise ending


if __name__ == "__main__":
    main()
