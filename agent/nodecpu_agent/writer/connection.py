"""Connections to the API server, straight or through a proxy."""

import contextlib
import socket
from http.client import HTTPConnection, HTTPResponse
from typing import cast
from urllib.parse import SplitResult, urlsplit

from nodecpu_core.access.api_access import ApiAccess
from nodecpu_core.access.proxies import DEFAULT_PORTS, proxy_login


def _address(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or DEFAULT_PORTS.get(url.scheme, 0)


def _tunnel(to_proxy: socket.socket, proxy: str, host: str, port: int) -> None:
    """`HTTPSConnection.set_tunnel` can neither use tls-server-name nor reach a proxy over TLS."""
    target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    login = f"Proxy-Authorization: {secret}\r\n" if (secret := proxy_login(proxy)) else ""
    to_proxy.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n".encode())
    with HTTPResponse(to_proxy, method="CONNECT") as reply:
        reply.begin()
        if reply.status != 200:
            raise ConnectionError(f"the proxy answered {reply.status} {reply.reason}")


def connect(access: ApiAccess, timeout_seconds: float) -> HTTPConnection:
    """The CA's file is read for each connection, so a new CA needs no restart."""
    server, first_hop = urlsplit(access.server), urlsplit(access.proxy or access.server)
    host, port = _address(server)
    with contextlib.ExitStack() as on_failure:
        stream = on_failure.enter_context(socket.create_connection(_address(first_hop), timeout_seconds))
        proxy_has_tls = access.proxy and first_hop.scheme == "https"
        if proxy_has_tls:
            stream = access.tls_context().wrap_socket(stream, server_hostname=first_hop.hostname)
            on_failure.enter_context(stream)
        if access.proxy:
            _tunnel(stream, access.proxy, host, port)
        server_name = access.tls_server_name or host
        if server.scheme == "https" and proxy_has_tls:
            from urllib3.util.ssltransport import SSLTransport  # The standard library's sockets cannot nest TLS.

            stream = cast(socket.socket, SSLTransport(stream, access.tls_context(), server_name))
        elif server.scheme == "https":
            stream = access.tls_context().wrap_socket(stream, server_hostname=server_name)
        on_failure.pop_all()
    connection = HTTPConnection(host, port)
    connection.sock = stream
    return connection
