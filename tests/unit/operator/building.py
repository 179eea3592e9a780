"""Small inputs for the operator's pure parts."""

import msgspec

from nodecpu_operator.variance.pods import Pod


def pod(*, ip="127.0.0.1", containers=({"name": "main"},), metadata=None, spec=None):
    statuses = [
        {"name": c["name"], "containerID": f"containerd://id-{c['name']}", "state": {"running": {}}} for c in containers
    ]
    meta = {"name": "p", "uid": "u", "resourceVersion": "1", "creationTimestamp": "2027-01-01T00:00:00Z"}
    body = {
        "metadata": meta | (metadata or {}),
        "spec": {"containers": list(containers)} | (spec or {}),
        "status": {"phase": "Running", "podIP": ip, "containerStatuses": statuses},
    }
    return msgspec.convert(body, Pod)
