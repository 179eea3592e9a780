"""The CustomResourceDefinitions, generated from the models."""

from typing import Any

from nodecpu_core import names
from nodecpu_core.model import Model
from nodecpu_core.monitor import ProcessingTimeMonitor
from nodecpu_core.profile import NodeCpuProfile

Schema = dict[str, Any]


def _column(name: str, kind: str, path: str, *, wide: bool = False) -> Schema:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


_READY = _column("Ready", "string", '.status.conditions[?(@.type=="Ready")].status')
_AGE = _column("Age", "date", ".metadata.creationTimestamp")
_PROFILE_COLUMNS = [
    _column("Machine", "string", ".spec.machine.type"),
    _column("Class", "string", ".status.cpuClass"),
    _column("Max-MHz", "integer", ".spec.frequency.maxMHz"),
    _column("Measured-MHz", "integer", ".spec.frequency.measuredMHz"),
    _column("PMU", "string", ".spec.pmu.level"),
    _column("Speed", "integer", ".spec.speed.score"),
    _READY,
    _AGE,
    _column("Model", "string", ".spec.cpu.model", wide=True),
    _column("Max-Source", "string", ".spec.frequency.maxSource", wide=True),
    _column("Machine-Source", "string", ".spec.machine.typeSource", wide=True),
]
_MONITOR_COLUMNS = [
    _column("Verdict", "string", ".status.verdict"),
    _column("Pods", "integer", ".status.pods"),
    _column("Spread%", "integer", ".status.spreadPercent"),
    _column("Detectable%", "integer", ".status.detectablePercent"),
    _READY,
    _AGE,
    _column("Summary", "string", ".status.summary", wide=True),
]


def _structural(schema: Schema, definitions: Schema) -> Schema:
    """Rewrite pydantic's JSON Schema in the subset that Kubernetes takes: no references, nulls or titles."""
    schema = {key: value for key, value in schema.items() if key != "title" and value is not None}
    if "anyOf" in schema:
        (present,) = (option for option in schema.pop("anyOf") if option.get("type") != "null")
        return _structural(present | schema, definitions)
    if "$ref" in schema:
        return _structural(definitions[schema.pop("$ref").rpartition("/")[2]] | schema, definitions)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "properties" in schema:
        schema["properties"] = {name: _structural(part, definitions) for name, part in schema["properties"].items()}
    for key in schema.keys() & {"items", "additionalProperties"}:
        schema[key] = _structural(schema[key], definitions)
    return schema


def _definition(model: type[Model], plural: str, short_name: str, scope: str, columns: list[Schema]) -> Schema:
    source = model.model_json_schema()
    parts = {name: source["properties"][name] for name in ("spec", "status")}
    schema = _structural(
        {"description": source["description"], "type": "object", "required": ["spec"], "properties": parts},
        source["$defs"],
    )
    schema["properties"] |= {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
    schema["properties"]["metadata"] = {"type": "object"}
    kind = model.__name__
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": [short_name]},
            "versions": [
                {
                    "name": names.VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "additionalPrinterColumns": columns,
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }


def definitions() -> list[Schema]:
    return [
        _definition(NodeCpuProfile, names.PROFILES, "ncp", "Cluster", _PROFILE_COLUMNS),
        _definition(ProcessingTimeMonitor, names.MONITORS, "ptm", "Namespaced", _MONITOR_COLUMNS),
    ]
