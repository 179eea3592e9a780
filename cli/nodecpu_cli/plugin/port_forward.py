"""A socket to a pod's port, through the API server. Unlike its pod proxy, this is not subject to NetworkPolicy."""

import socket
from urllib.parse import urlsplit

from kubernetes.client.configuration import Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.stream.ws_client import portforward_call

from nodecpu_cli.errors import UserError
from nodecpu_cli.plugin.cluster import ForbiddenError
from nodecpu_core.access.api_access import ApiAccess
from nodecpu_core.access.proxies import DEFAULT_PORTS, proxy_login
from nodecpu_core.api_paths import pods_in


def forward_to_operator(access: ApiAccess, namespace: str, pod: str, port: int) -> socket.socket:
    proxy = urlsplit(access.proxy or access.server)
    configuration = Configuration(
        ssl_ca_cert=access.ca_file,
        cert_file=access.certificate_file,
        key_file=access.key_file,
        tls_server_name=access.tls_server_name,
        verify_ssl=access.verify_tls,
        # Given no proxy, the library takes HTTPS_PROXY by rules of its own. To go direct, name one and exempt all.
        proxy=proxy.geturl() if proxy.port else f"{proxy.scheme}://{proxy.netloc}:{DEFAULT_PORTS[proxy.scheme]}",
        no_proxy="" if access.proxy else "*",
        proxy_headers={"proxy-authorization": proxy_login(access.proxy)},
    )
    url = f"{access.server}{pods_in(namespace)}/{pod}/portforward?ports={port}"
    try:
        forward = portforward_call(configuration, "GET", url, headers=access.login_headers())
    except ApiException as error:
        if "403 Forbidden" in error.reason:
            right = f"get and create on pods/portforward in the namespace {namespace}"
            raise ForbiddenError(f"you lack a right: reaching the operator takes {right}") from None
        cause = error.reason.rpartition("-+-+-")[2].strip()
        raise UserError(f"cannot forward a port to the operator's pod {pod}: {cause}") from None
    forwarded: socket.socket = forward.socket(port)
    return forwarded
