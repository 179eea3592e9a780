"""Status conditions, as both resources carry them."""

from collections.abc import Iterable

from nodecpu_core.formats import timestamp
from nodecpu_core.model import Condition

_MAX_MESSAGE = 2000


def condition(kind: str, holds: bool, reason: str, message: str = "") -> Condition:
    return Condition(type=kind, status="True" if holds else "False", reason=reason, message=message[:_MAX_MESSAGE])


def stamped(new: Iterable[Condition], old: Iterable[Condition], generation: int, now: float) -> list[Condition]:
    """Add the generation and the transition time, which stays as it was while the status does."""
    since = {(each.type, each.status): each.last_transition_time for each in old}
    return [
        each.model_copy(
            update={
                "observed_generation": generation,
                "last_transition_time": since.get((each.type, each.status)) or timestamp(now),
            }
        )
        for each in new
    ]
