"""Adds one test to a workload's node affinity."""

from typing import Any

from nodecpu_core import names
from nodecpu_core.placement.matching import Object
from nodecpu_core.placement.room import PREFERRED, REQUIRED


def with_affinity(existing: Object, test: Object, *, require: bool) -> dict[str, Any]:
    """A merge patch replaces whole lists, so the terms that are there go into it too, less an earlier fix."""
    affinity = dict(existing)
    kept = [
        term
        for term in existing.get(PREFERRED, [])
        if [each["key"] for each in term["preference"].get("matchExpressions", [])]
        not in ([test["key"]], [names.CPU_CLASS])
    ]
    if not require:
        return affinity | {PREFERRED: [*kept, {"weight": 100, "preference": {"matchExpressions": [test]}}]}
    terms = existing.get(REQUIRED, {}).get("nodeSelectorTerms") or [{}]
    # Terms are alternatives, so each must carry the test.
    narrowed = [term | {"matchExpressions": [*term.get("matchExpressions", []), test]} for term in terms]
    return affinity | {REQUIRED: {"nodeSelectorTerms": narrowed}} | ({PREFERRED: kept} if PREFERRED in existing else {})
