"""Which labels a Node should have, and what its profile's status should say. No I/O."""

import sys
from dataclasses import dataclass
from datetime import datetime

from nodecpu_core import names
from nodecpu_core.model import Condition
from nodecpu_core.profile import ProfileStatus
from nodecpu_core.profile_facts import ProfileFacts
from nodecpu_operator.controllers.labels.clocks import FleetClocks, scale_of, snap
from nodecpu_operator.controllers.labels.values import label_value, model_slug
from nodecpu_operator.runtime.conditions import condition, stamped
from nodecpu_operator.runtime.node_facts import NodeFacts

STALE_GRACE_SECONDS = 600
_PMU_LEVELS = {
    "none": (),
    "architectural": (names.PMU_ARCHITECTURAL,),
    "standard": (names.PMU_ARCHITECTURAL, names.PMU_STANDARD),
    "enhanced": (names.PMU_ARCHITECTURAL, names.PMU_STANDARD, names.PMU_ENHANCED),
}
_BELOW_BASE = 0.9
# The kernel's maximum is a turbo clock for one core, which a sound but busy machine misses by a third.
_BELOW_TURBO = 0.6
_CLASS_NAME_ROOM = 57


@dataclass(frozen=True, slots=True)
class Plan:
    labels: dict[str, str] | None
    """All of our labels that the Node should have, or None to leave it as it is."""
    review_in_seconds: float | None = None


def plan(node: NodeFacts, profile: ProfileFacts, fleet: FleetClocks, now: float) -> Plan:
    if _objection(node, profile) is None:
        return Plan(labels_for(profile, fleet))
    if not node.labeled or profile.invalid:
        return Plan(None)
    left = _not_ready_since(profile, now) + STALE_GRACE_SECONDS - now
    if left > 0:
        return Plan(None, review_in_seconds=left)
    return Plan({key: value for key, value in node.labels.items() if key == names.MACHINE_TYPE})


def labels_for(profile: ProfileFacts, fleet: FleetClocks) -> dict[str, str]:
    named = {
        names.MACHINE_TYPE: label_value(profile.machine_type),
        names.CPU_MODEL: model_slug(profile.model),
        names.MICROARCHITECTURE: label_value(profile.microarchitecture),
    }
    labels = {key: value for key, value in named.items() if value}

    def step(label: str, mhz: int, *, noisy: bool) -> int:
        scale = scale_of(label, labels)
        return snap(mhz, fleet.own(profile.key, scale), fleet.counts(scale), noisy=noisy)

    measured = step(names.MEASURED_MHZ, profile.measured_mhz, noisy=True) if profile.measured_mhz else 0
    clocks = {names.MEASURED_MHZ: measured}
    # Twins share a ceiling and it only ever rises, so it needs no more margin than the kernel's own figure.
    ceiling_mhz = fleet.ceilings.ceiling_mhz(profile)
    limit_mhz = ceiling_mhz or profile.reported_max_mhz
    if ceiling_mhz:
        clocks[names.MAX_MHZ] = step(names.MAX_MHZ, ceiling_mhz, noisy=False)
        clocks[names.MEASURED_MHZ] = min(measured, clocks[names.MAX_MHZ])
    elif max_mhz := max(profile.max_mhz or 0, limit_mhz or 0):
        clocks[names.MAX_MHZ] = max(measured, step(names.MAX_MHZ, max_mhz, noisy=max_mhz != limit_mhz))
    if profile.base_mhz:
        clocks[names.BASE_MHZ] = step(names.BASE_MHZ, profile.base_mhz, noisy=False)
    labels |= {key: sys.intern(str(mhz)) for key, mhz in clocks.items() if mhz}

    family = label_value(profile.microarchitecture or labels.get(names.CPU_MODEL), _CLASS_NAME_ROOM)
    if family and (mhz := _class_mhz(profile, limit_mhz)):
        labels[names.CPU_CLASS] = sys.intern(f"{family}-{step(names.CPU_CLASS, mhz, noisy=mhz != ceiling_mhz)}")
    if profile.pmu_level != "unknown":
        labels |= {names.PMU_LEVEL: profile.pmu_level} | dict.fromkeys(_PMU_LEVELS[profile.pmu_level], "true")
    return labels


def status_for(node: NodeFacts | None, profile: ProfileFacts, refusal: str | None, now: float) -> ProfileStatus:
    """`refusal` is the API server's answer if it would not let the Node be labelled."""
    reason, message = _objection(node, profile) or (("LabelsRefused", refusal) if refusal else ("Labeled", ""))
    found = [condition("Ready", reason == "Labeled", reason, message), _rebooted(node, profile), _slow_clock(profile)]
    return ProfileStatus(
        cpu_class=node.labels.get(names.CPU_CLASS) if node and reason == "Labeled" else None,
        conditions=stamped(filter(None, found), profile.status.conditions, profile.generation, now),
    )


def _class_mhz(profile: ProfileFacts, limit_mhz: int | None) -> int | None:
    # On bare metal the turbo clock depends on how busy the other cores are. In a guest, cpufreq is often fiction.
    if limit_mhz and not profile.virtual:
        return min(limit_mhz, profile.policy_cap_mhz or limit_mhz)
    return profile.measured_mhz or profile.max_mhz


def _objection(node: NodeFacts | None, profile: ProfileFacts) -> tuple[str, str] | None:
    """The reason and message for not labelling from this profile."""
    fix = "Check that the node's agent is running."
    if profile.invalid:
        return "InvalidProfile", f"{profile.invalid}. Delete the profile, and the agent will write it again."
    if node is None:
        return "NodeNotFound", f"There is no Node named {profile.key}."
    if profile.owner_uid not in (None, node.uid):
        return "NodeReplaced", f"It was measured on an earlier Node of this name. {fix}"
    if node.boot_id and profile.boot_id and node.boot_id != profile.boot_id:
        return "Rebooted", f"It was measured before the node rebooted, perhaps onto other hardware. {fix}"
    return None


def _not_ready_since(profile: ProfileFacts, now: float) -> float:
    for each in profile.status.conditions:
        if each.type == "Ready" and each.status == "False" and each.last_transition_time:
            return datetime.fromisoformat(each.last_transition_time).timestamp()
    return now


def _rebooted(node: NodeFacts | None, profile: ProfileFacts) -> Condition | None:
    if not (node and node.boot_id and profile.boot_id):
        return None
    if node.boot_id == profile.boot_id:
        return condition("Rebooted", False, "SameBoot")
    return condition("Rebooted", True, "BootIDChanged", f"The node's boot ID is now {node.boot_id}.")


def _slow_clock(profile: ProfileFacts) -> Condition | None:
    turbo_mhz = min(profile.reported_max_mhz or 0, profile.max_mhz or 0)
    rated, floor = (profile.base_mhz, _BELOW_BASE) if profile.base_mhz else (turbo_mhz, _BELOW_TURBO)
    if not (rated and profile.measured_mhz):
        return None
    if profile.measured_mhz >= rated * floor:
        return condition("BelowRatedClock", False, "AtRatedClock")
    facts = f"It reaches {profile.measured_mhz} MHz and is rated for {rated} MHz."
    if profile.policy_cap_mhz and profile.policy_cap_mhz < rated:
        return condition("BelowRatedClock", True, "PolicyCap", f"{facts} A cpufreq policy holds it down.")
    return condition("BelowRatedClock", True, "SlowClock", f"{facts} Check its cooling, power cap and governor.")
