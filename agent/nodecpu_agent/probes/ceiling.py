"""Notices a kernel that states a clock which the chip never reaches, as some do for Alder Lake and Ryzen."""

from nodecpu_agent.hardware.inventory import Inventory
from nodecpu_agent.probes.steady import TURBO_BUSY_SHARE
from nodecpu_core.profile import may_be_overstated

# The known faults overstate by a quarter or more. Favoured cores and noise explain less than this.
_MOST_SHARE = 0.82
_LEAST_SHARE = 0.6  # Below this it is the machine that is at fault.


def idle_ceiling_mhz(inventory: Inventory, mhz: float | None, busy_share: float) -> float | None:
    """`mhz`, the peak of the fastest cores, if it is far below the kernel's limit and nothing else explains that."""
    rates = inventory.frequency
    if not (mhz and (limit := rates.reported_max_mhz) and _LEAST_SHARE * limit < mhz < _MOST_SHARE * limit):
        return None
    explanations = (
        busy_share > TURBO_BUSY_SHARE,
        inventory.machine.hypervisor,  # The host's other guests use up the turbo.
        inventory.saves_power,
        rates.policy_cap_mhz,
        rates.boost is False or mhz <= 1.03 * (rates.base_mhz or 0),
        not may_be_overstated(inventory.cpu.model, limit),
    )
    return None if any(explanations) else mhz
