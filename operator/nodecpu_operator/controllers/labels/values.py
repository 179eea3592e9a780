"""Readable, valid label values for names that may hold anything."""

import hashlib
import re
from functools import lru_cache

_MAX_LENGTH = 63
_MARKETING = re.compile(r"\((r|tm)\)|\b(cpu|processor|\d+-cores?)\b")
_RATED_CLOCK = re.compile(r"@.*")


@lru_cache(maxsize=1024)
def label_value(text: str | None, room: int = _MAX_LENGTH) -> str | None:
    """`text` itself if it is a valid value. Long names that differ stay different."""
    value = re.sub(r"-*[^A-Za-z0-9_.-][^A-Za-z0-9]*", "-", text or "").strip("-_.")
    if len(value) > room:
        return f"{value[: room - 7]}-{hashlib.sha256(value.encode()).hexdigest()[:6]}"
    return value or None


@lru_cache(maxsize=1024)
def model_slug(model: str | None) -> str | None:
    """`Intel(R) Xeon(R) CPU E5-2686 v4 @ 2.30GHz` gives `intel-xeon-e5-2686-v4`."""
    name = _MARKETING.sub(" ", (model or "").lower())
    name = re.sub(r"(?<=\w)\+", "-plus", name)  # The Xeon 8480 and the 8480+ are different parts.
    without_clock = _RATED_CLOCK.sub("", name)
    # Some clouds hide the model number, and then only the clock tells their CPUs apart.
    return label_value(without_clock if re.search(r"\d", without_clock) else name)
