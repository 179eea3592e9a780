"""A controller that makes pods from a template."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from nodecpu_core.selector import LabelSelector


@dataclass(frozen=True)
class Workload:
    kind: str
    name: str
    namespace: str
    spec: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def selector(self) -> LabelSelector:
        return LabelSelector.model_validate(self.spec["selector"])

    @property
    def pod_spec(self) -> Mapping[str, Any]:
        spec: Mapping[str, Any] = self.spec["template"]["spec"]
        return spec
