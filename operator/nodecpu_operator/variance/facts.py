"""What the operator keeps of a ProcessingTimeMonitor."""

import json

from nodecpu_core.kube.objects import Body, ObjectFacts, identity


class MonitorFacts(ObjectFacts, frozen=True, kw_only=True):
    namespace: str
    name: str
    generation: int
    spec_json: str
    status_json: str


def monitor_facts(body: Body) -> MonitorFacts:
    meta = body["metadata"]
    return MonitorFacts(
        **identity(body),
        namespace=meta["namespace"],
        name=meta["name"],
        generation=meta["generation"],
        spec_json=json.dumps(body.get("spec")),
        status_json=json.dumps(body.get("status", {})),
    )
