"""HTTP sessions that the API server trusts."""

import contextlib
import ssl
import time

import aiohttp

from nodecpu_core.daemon import cluster_configuration

_RELOAD_EVERY_SECONDS = 1


class Credentials:
    """The daemon's identity, read again whenever the API server stops accepting it."""

    def __init__(self) -> None:
        self._load()

    def _load(self) -> None:
        self._loaded_at = time.monotonic()
        self._configuration = cluster_configuration()
        self.server: str = self._configuration.host

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        configuration = self._configuration
        context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
        # Many clusters' CAs predate the checks that Python 3.13 turned on, and kubectl accepts them.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if configuration.cert_file:
            context.load_cert_chain(configuration.cert_file, configuration.key_file)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=context if configuration.verify_ssl else False),
            # The API server spends more on compressing a list than sending it costs.
            headers={"User-Agent": "nodecpu-operator", "Accept-Encoding": "identity"},
            proxy=configuration.proxy,
            middlewares=(self._authorize, *middlewares),
        )

    async def _authorize(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = self._configuration.tls_server_name
        for scheme in self._configuration.auth_settings().values():
            request.headers[scheme["key"]] = scheme["value"]
        response = await send(request)
        if response.status == 401 and time.monotonic() - self._loaded_at > _RELOAD_EVERY_SECONDS:
            with contextlib.suppress(SystemExit):  # A file caught in mid-rotation is read after the next refusal.
                self._load()
        return response
