"""Kubernetes' rules for matching labels and taints."""

from collections.abc import Mapping, Sequence
from typing import Any

from nodecpu_core.selector import LabelSelector

Object = Mapping[str, Any]


def _passes(value: str | None, operator: str, values: Sequence[str]) -> bool:
    if operator in ("Gt", "Lt"):
        if value is None or not value.isdecimal():
            return False
        return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])
    tests = {"In": value in values, "NotIn": value not in values, "Exists": value is not None}
    return tests.get(operator, value is None)


def selects(selector: LabelSelector, labels: Mapping[str, str]) -> bool:
    return (selector.match_labels or {}).items() <= labels.items() and all(
        _passes(labels.get(test.key), test.operator, test.values or []) for test in selector.match_expressions or []
    )


def term_matches(term: Object, node: str, labels: Mapping[str, str]) -> bool:
    """One of a node affinity's terms."""
    tests = [(labels.get(test["key"]), test) for test in term.get("matchExpressions", [])]
    tests += [(node, test) for test in term.get("matchFields", [])]
    return bool(tests) and all(_passes(value, test["operator"], test.get("values", [])) for value, test in tests)


def tolerates(tolerations: Sequence[Object], taint: Object) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        each.get("key", "") in ("", taint["key"])
        and each.get("effect", "") in ("", taint["effect"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in tolerations
    )
