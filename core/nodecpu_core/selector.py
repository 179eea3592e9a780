"""Kubernetes label selectors."""

import re
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from nodecpu_core.model import Model, rules

_NAME = "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?"
_KEY = f"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?{_NAME}$"

LabelKey = Annotated[str, Field(max_length=317, pattern=_KEY)]
LabelValue = Annotated[str, Field(max_length=63, pattern=f"^({_NAME})?$")]


class Requirement(Model):
    """A test on one label."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
                "In and NotIn need values; Exists and DoesNotExist take none",
            )
        )
    )

    key: LabelKey
    """The label to test."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How to test it."""
    values: list[LabelValue] | None = Field(default=None, max_length=256)
    """The values for In and NotIn."""

    def query(self) -> str:
        if self.values:
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class LabelSelector(Model):
    """Selects the pods that pass every test. An empty selector selects all of the namespace's pods."""

    match_labels: dict[str, LabelValue] | None = Field(
        default=None,
        max_length=64,
        json_schema_extra=rules(
            (f"self.all(k, k.matches('{_KEY}'))", "keys must be label keys, such as app.kubernetes.io/name")
        ),
    )
    """Labels that a pod must have."""
    match_expressions: list[Requirement] | None = Field(default=None, max_length=64)
    """Further tests on its labels."""

    def impossible_key(self) -> str | None:
        """A key that is too long for any label to have."""
        keys = [*(self.match_labels or {}), *(test.key for test in self.match_expressions or [])]
        return next((key for key in keys if not re.fullmatch("([^/]{1,253}/)?[^/]{1,63}", key)), None)

    def query(self) -> str:
        """The selector as the API server's `labelSelector` parameter."""
        equalities = [f"{key}={value}" for key, value in (self.match_labels or {}).items()]
        return ",".join(equalities + [test.query() for test in self.match_expressions or []])
