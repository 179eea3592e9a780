"""Where objects are on the API server."""

from nodecpu_core import names

NODES = "/api/v1/nodes"
PODS = "/api/v1/pods"
PROFILES = f"/apis/{names.API_VERSION}/{names.PROFILES}"
MONITORS = f"/apis/{names.API_VERSION}/{names.MONITORS}"


def pods_in(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods"


def events_in(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/events"


def monitors_in(namespace: str) -> str:
    return f"/apis/{names.API_VERSION}/namespaces/{namespace}/{names.MONITORS}"
