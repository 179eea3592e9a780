"""The parts of a profile that labels and reports need, kept small because there are thousands."""

import sys

from pydantic import ValidationError

from nodecpu_core.kube.objects import Body, ObjectFacts, identity
from nodecpu_core.profile import Frequency, Machine, PmuLevel, ProfileSpec, ProfileStatus

# A clock label stays as it is until the node's own clock lies this far from it.
LEAVE_BEYOND = 0.06


class ProfileFacts(ObjectFacts, frozen=True, kw_only=True):
    generation: int = 1
    owner_uid: str | None = None
    boot_id: str | None = None
    invalid: str | None = None
    machine_type: str | None = None
    virtual: bool = False
    model: str | None = None
    microarchitecture: str | None = None
    logical_cpus: int | None = None
    max_mhz: int | None = None
    measured_mhz: int | None = None
    reported_max_mhz: int | None = None
    base_mhz: int | None = None
    policy_cap_mhz: int | None = None
    pmu_level: PmuLevel = "unknown"
    speed_score: int | None = None
    benchmark: str | None = None
    status_json: str = "{}"

    @property
    def status(self) -> ProfileStatus:
        return ProfileStatus.model_validate_json(self.status_json)


def profile_facts(body: Body) -> ProfileFacts:
    meta = body["metadata"]
    owners = [owner["uid"] for owner in meta.get("ownerReferences", []) if owner["kind"] == "Node"]
    shell = identity(body)
    shell.update(generation=meta["generation"], owner_uid=owners[0] if owners else None)
    try:
        shell["status_json"] = ProfileStatus.model_validate(body.get("status", {})).model_dump_json(exclude_none=True)
        spec = ProfileSpec.model_validate(body.get("spec"))
    except ValidationError as error:
        first = error.errors()[0]
        return ProfileFacts(**shell, invalid=f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
    machine, frequency = spec.machine or Machine(), spec.frequency or Frequency()
    return ProfileFacts(
        **shell,
        boot_id=spec.boot_id,
        machine_type=_shared(machine.type),
        virtual=machine.hypervisor is not None,
        model=_shared(spec.cpu.model),
        microarchitecture=_shared(spec.cpu.microarchitecture),
        logical_cpus=spec.cpu.logical_cpus,
        max_mhz=frequency.max_mhz,
        measured_mhz=frequency.measured_mhz,
        reported_max_mhz=frequency.reported_max_mhz,
        base_mhz=frequency.base_mhz,
        policy_cap_mhz=frequency.policy_cap_mhz,
        pmu_level=spec.pmu.level,
        speed_score=spec.speed.score if spec.speed else None,
        benchmark=_shared(spec.speed.benchmark) if spec.speed else None,
    )


def _shared(text: str | None) -> str | None:
    return sys.intern(text) if text else None
