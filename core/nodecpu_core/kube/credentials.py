"""HTTP sessions that the API server trusts."""

import aiohttp
from yarl import URL

from nodecpu_core.access.api_access import ApiAccess
from nodecpu_core.access.daemon_access import DaemonAccess


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port


class Credentials:
    """Without `access`, the daemon's own identity, read again whenever the API server stops accepting it.

    `compressed` suits a client outside the cluster. Inside, compressing a list costs the API server more than
    sending it.
    """

    def __init__(
        self, access: ApiAccess | None = None, *, user_agent: str = "nodecpu-operator", compressed: bool = False
    ) -> None:
        self._source = access or DaemonAccess()
        self._headers = {"User-Agent": user_agent, "Accept-Encoding": "gzip" if compressed else "identity"}
        self.server = self._access.server
        self._origin = _origin(URL(self.server))

    @property
    def _access(self) -> ApiAccess:
        return self._source.current if isinstance(self._source, DaemonAccess) else self._source

    def session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._access.tls_context()),
            headers=self._headers,
            proxy=self._access.proxy,
            middlewares=(self._authorize, *middlewares),
        )

    async def _authorize(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if _origin(request.url) == self._origin:  # A redirect must not take the token elsewhere.
            request.server_hostname = self._access.tls_server_name
            request.headers.update(self._access.login_headers())
        response = await send(request)
        if response.status == 401 and isinstance(self._source, DaemonAccess):
            self._source.reload()
        return response
