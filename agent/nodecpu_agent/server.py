"""Serves the report, the metrics and the health checks."""

import logging
import socket
import socketserver
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from nodecpu_agent.agent import Agent
from nodecpu_agent.metrics import AgentCollector
from nodecpu_core.daemon import Address
from nodecpu_core.report import REPORT_PATH

log = logging.getLogger(__name__)


class _RequestHandler(BaseHTTPRequestHandler):
    server: "AgentServer"
    timeout = 10
    wbufsize = -1  # one packet for a small answer

    def do_GET(self) -> None:
        agent = self.server.agent
        path, _, query = self.path.partition("?")
        if path == REPORT_PATH:
            options = parse_qs(query)
            report = agent.report(options.get("pod", []), usage=options.get("usage") == ["true"])
            self._answer(HTTPStatus.OK, report.model_dump_json(exclude_none=True).encode(), "application/json")
        elif path == "/metrics":
            self._answer(HTTPStatus.OK, generate_latest(self.server.registry), CONTENT_TYPE_PLAIN_0_0_4)
        elif path == "/healthz":
            stalled = agent.progress.stalled()
            self._check(not stalled, f"stalled: {', '.join(stalled)}")
        elif path == "/readyz":
            self._check(agent.writer.published, "the profile is not written yet: the log says why")
        else:
            self._answer(HTTPStatus.NOT_FOUND, f"try {REPORT_PATH}, /metrics, /healthz or /readyz\n".encode())

    def _check(self, passed: bool, complaint: str) -> None:
        status, text = (HTTPStatus.OK, "ok") if passed else (HTTPStatus.SERVICE_UNAVAILABLE, complaint)
        self._answer(status, f"{text}\n".encode())

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        log.debug(format, *args)


class AgentServer(socketserver.ThreadingTCPServer):
    """The standard library's server: aiohttp's would add 10 MiB on every node."""

    daemon_threads = True

    def __init__(self, address: Address, agent: Agent) -> None:
        dual_stack = not address.host and socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if dual_stack or ":" in address.host else socket.AF_INET
        listener = socket.create_server(address, family=family, dualstack_ipv6=dual_stack)
        super().__init__(address, _RequestHandler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.agent = agent
        self.registry = CollectorRegistry()
        self.registry.register(AgentCollector(agent))
        ProcessCollector(registry=self.registry)

    def run(self) -> None:
        # serve_forever() would wake twice a second to look for a shutdown.
        while True:
            self.handle_request()

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is no news
            log.exception("cannot answer %s", client_address)
