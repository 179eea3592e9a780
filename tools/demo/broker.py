"""A message queue on loopback. Each GET takes the next message, and waits for one if there is none."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def broker(body: bytes, per_second: float) -> Iterator[str]:
    """Publish `body` at a steady rate, and give the queue's URL."""
    messages: queue.Queue[bytes] = queue.Queue(maxsize=1)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            message = messages.get()
            with suppress(ConnectionError):  # the consumer has been stopped
                self.send_response_only(200)
                self.end_headers()
                self.wfile.write(message)

    def publish() -> None:
        while True:
            messages.put(body)
            time.sleep(1 / per_second)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        for work in (server.serve_forever, publish):
            threading.Thread(target=work, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
