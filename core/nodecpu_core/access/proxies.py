"""Which proxy, if any, leads to an API server. The rules are kubectl's."""

import base64
import os
from ipaddress import ip_address, ip_network
from urllib.parse import unquote, urlsplit

from nodecpu_core.access.api_access import AccessError

DEFAULT_PORTS = {"http": 80, "https": 443}


def proxy_for(server: str, proxy_url: str | None = None) -> str | None:
    """A kubeconfig's `proxy_url` always applies. HTTPS_PROXY does unless the server is local or in NO_PROXY."""
    proxy = proxy_url or _from_environment(server)
    if not proxy:
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    # The messages leave out the URL, which may hold a password.
    try:
        parts = urlsplit(proxy)
        usable = parts.scheme in DEFAULT_PORTS and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        source = "proxy-url" if proxy_url else f"{urlsplit(server).scheme.upper()}_PROXY"
        raise AccessError(f"{source} must be http://HOST:PORT or https://HOST:PORT; SOCKS is not supported")
    return proxy


def proxy_login(proxy: str | None) -> str:
    """The Proxy-Authorization header for the user and password in a proxy's URL. Empty if it has none."""
    parts = urlsplit(proxy or "")
    if not parts.username:
        return ""
    return "Basic " + base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name.lower(), "")


def _from_environment(server: str) -> str | None:
    parts = urlsplit(server)
    host, port = parts.hostname or "", parts.port or DEFAULT_PORTS.get(parts.scheme)
    exemptions = ["127.0.0.0/8", "::1", *_variable("no_proxy").lower().split(",")]
    if host == "localhost" or any(_exempts(entry.strip(), host, port) for entry in exemptions):
        return None
    return _variable(f"{parts.scheme}_proxy")


def _exempts(entry: str, host: str, port: int | None) -> bool:
    """`example.com` covers itself and its subdomains, and `.example.com` only those. An address can be a range."""
    if entry == "*":
        return True
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, entry_port = entry.rpartition(":")
        if entry_port not in ("", str(port)):
            return False
    try:
        address = ip_address(host)
    except ValueError:
        domain = entry.removeprefix("*.").removeprefix(".")
        return bool(domain) and (host == entry or host.endswith(f".{domain}"))
    try:
        return address in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False
