"""What both resources are made of."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

_SPELLINGS = {"Mhz": "MHz", "Cpus": "CPUs", "bootId": "bootID"}


def _wire_name(field: str) -> str:
    name = to_camel(field)
    for plain, spelled in _SPELLINGS.items():
        name = name.replace(plain, spelled)
    return name


class Model(BaseModel):
    """An immutable value with camelCase names on the wire. A field's docstring is its `kubectl explain` text."""

    model_config = ConfigDict(
        alias_generator=_wire_name,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
        frozen=True,
        defer_build=True,
    )

    def wire(self) -> dict[str, Any]:
        """The value as Kubernetes stores it: what is not known is left out."""
        return self.model_dump(mode="json", exclude_none=True)


def rules(*checks: tuple[str, str]) -> dict[str, Any]:
    """Schema entries that make the API server refuse a value, from pairs of a CEL rule and its message."""
    return {"x-kubernetes-validations": [{"rule": rule, "message": message} for rule, message in checks]}


class OwnerReference(Model):
    api_version: str
    kind: str
    name: str
    uid: str


class Metadata(Model):
    name: str
    namespace: str | None = None
    uid: str | None = None
    generation: int | None = None
    owner_references: list[OwnerReference] | None = None


class Condition(Model):
    """One aspect of an object's state."""

    type: str
    """Which aspect this is."""
    status: Literal["True", "False", "Unknown"]
    """Whether it holds."""
    reason: str
    """Why, in one word for programs."""
    message: str = ""
    """Why, and what to do about it, for people."""
    observed_generation: int | None = None
    """The generation of the object that this was judged on."""
    last_transition_time: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When the status last changed."""


CONDITION_LIST: dict[str, Any] = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
