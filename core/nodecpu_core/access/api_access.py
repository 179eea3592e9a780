"""All that a client needs in order to reach one API server."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass


class AccessError(Exception):
    """The settings lead to no API server. The message gives the cause, and the caller adds where they came from."""


@dataclass(frozen=True)
class ApiAccess:
    server: str
    login_headers: Callable[[], dict[str, str]]
    """Call it for each request, because tokens expire."""
    proxy: str | None = None
    ca_file: str | None = None
    certificate_file: str | None = None
    key_file: str | None = None
    tls_server_name: str | None = None
    verify_tls: bool = True

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca_file)
        # Many clusters' CAs predate the checks that Python 3.13 turned on, and kubectl accepts them.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not self.verify_tls:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.certificate_file:
            context.load_cert_chain(self.certificate_file, self.key_file)
        return context
