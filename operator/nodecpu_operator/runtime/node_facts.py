"""The parts of a Node that labelling needs, kept small because there are thousands."""

import sys

from nodecpu_core import names
from nodecpu_core.kube.objects import Body, ObjectFacts, identity

OUR_LABELS = (
    names.MACHINE_TYPE,
    names.MAX_MHZ,
    names.MEASURED_MHZ,
    names.BASE_MHZ,
    names.PMU_LEVEL,
    names.PMU_ARCHITECTURAL,
    names.PMU_STANDARD,
    names.PMU_ENHANCED,
    names.CPU_MODEL,
    names.MICROARCHITECTURE,
    names.CPU_CLASS,
)


class NodeFacts(ObjectFacts, frozen=True, kw_only=True):
    boot_id: str | None = None
    labels: dict[str, str] = {}
    # Whether this operator has labelled it. On other Nodes, such labels come from a pool's template.
    labeled: bool = False


def node_facts(body: Body) -> NodeFacts:
    meta = body["metadata"]
    labels = meta.get("labels", {})
    return NodeFacts(
        **identity(body),
        boot_id=body.get("status", {}).get("nodeInfo", {}).get("bootID") or None,
        labels={key: sys.intern(labels[key]) for key in OUR_LABELS if key in labels},
        labeled=names.LABELED in meta.get("annotations", {}),
    )
