"""Writes pods straight into a control plane's etcd, many times faster than the API server would take them.

The API server reads JSON from storage as well as its own format. Admission and validation are skipped.
"""

import itertools
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import msgspec
import requests

from tools.generators.pods import plan_workload, pod_object
from tools.harness.client import Object, pods
from tools.harness.control_plane import ControlPlane
from tools.harness.objects import ensure_namespace
from tools.harness.waiting import eventually

_PODS_IN_TRANSACTION = 100
_REPLICAS = 20


def store_pods(plane: ControlPlane, objects: Iterable[Object], *, watched: bool = False) -> None:
    """Each needs a namespace, which is made if it is missing. Returns once the API server's cache has them all.

    The pods of one transaction share a resource version, as real ones never do, so a watch that resumes among them
    loses some. With `watched`, each gets a transaction of its own.
    """
    pending, namespaces, last = iter(objects), set(), None
    with requests.Session() as session, ThreadPoolExecutor(1) as sender:
        session.trust_env = False
        sending = None
        while batch := list(itertools.islice(pending, 1 if watched else _PODS_IN_TRANSACTION)):
            namespaces |= {pod["metadata"]["namespace"] for pod in batch}
            body, last = msgspec.json.encode({"success": [_put(pod) for pod in batch]}), batch[-1]["metadata"]
            if sending:
                sending.result().raise_for_status()
            sending = sender.submit(session.post, f"{plane.etcd_url}/v3/kv/txn", body, timeout=120)
        if sending:
            sending.result().raise_for_status()
    for namespace in namespaces:
        ensure_namespace(plane.api, namespace)
    if last:
        path = f"{pods(last['namespace'])}/{last['name']}"
        eventually(lambda: plane.api.get(path, resourceVersion=0), 600, what="the API server to cache the pods")


def _put(pod: Object) -> Object:
    key = "/registry/pods/{namespace}/{name}".format_map(pod["metadata"])
    # msgspec writes bytes as base64, which is what etcd's gateway takes.
    return {"requestPut": {"key": key.encode(), "value": msgspec.json.encode(pod)}}


def store_bystanders(plane: ControlPlane, count: int, namespace: str = "default", node: str = "elsewhere") -> None:
    """Running pods in Deployments of 20, labelled `app=bystander-N`. Nothing answers for them."""
    workloads = (
        plan_workload(namespace, f"bystander-{number}", [(node, "127.0.0.1")] * min(_REPLICAS, count - first))
        for number, first in enumerate(range(0, count, _REPLICAS))
    )
    store_pods(plane, (pod_object(plan) for workload in workloads for plan in workload))
