"""Gives identical machines one maximum clock where their kernel overstates it.

Only an idle machine can find that out, and its busy twins would otherwise keep the kernel's figure.
"""

from nodecpu_core.profile import bears_out, may_be_overstated
from nodecpu_core.profile_facts import ProfileFacts

# (model, the kernel's limit)
Make = tuple[str, int]


def make_of(profile: ProfileFacts) -> Make | None:
    if profile.model and profile.reported_max_mhz and not profile.virtual:
        return profile.model, profile.reported_max_mhz
    return None


def _own_ceiling_mhz(profile: ProfileFacts) -> int | None:
    return profile.max_mhz if profile.max_mhz and profile.max_mhz < (profile.reported_max_mhz or 0) else None


class Ceilings:
    """It forgets nothing, so labels stay when the machine that showed the ceiling gets busy or leaves."""

    def __init__(self) -> None:
        self._best_mhz: dict[Make, int] = {}
        self._doubted: set[Make] = set()

    def learn(self, profile: ProfileFacts) -> bool:
        """Say whether this changes the ceiling of the profile's make."""
        if (make := make_of(profile)) is None:
            return False
        before, own = self._of_make(make), _own_ceiling_mhz(profile)
        self._best_mhz[make] = max(self._best_mhz.get(make, 0), own or 0, profile.measured_mhz or 0)
        if own and may_be_overstated(*make):  # Checked again, since one agent here speaks for other nodes.
            self._doubted.add(make)
        return self._of_make(make) != before

    def ceiling_mhz(self, profile: ProfileFacts) -> int | None:
        """None where the kernel's limit stands."""
        make = make_of(profile)
        return self._of_make(make) if make else _own_ceiling_mhz(profile)

    def _of_make(self, make: Make) -> int | None:
        # One machine that gets near the limit shows that the kernel is right, and that the others are just slow.
        if make in self._doubted and not bears_out(self._best_mhz[make], make[1]):
            return self._best_mhz[make]
        return None
