"""How much a window's message times differ from each other, from histogram buckets. No I/O."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from operator import sub

from nodecpu_operator.sampling.sources.reading import Reading

# A last bucket that is this many times wider than what lies below it stands for infinity.
_OPEN_ENDED_RATIO = 100


def variability(old: Reading, new: Reading, mean: float) -> float | None:
    """Standard deviation over mean, taking each message to lie in the middle of its bucket."""
    earlier: Sequence[float] = old.buckets
    if old.bounds != new.bounds:
        if not (new.native and set(old.bounds) <= set(new.bounds)):
            return None
        padded = [0.0, *earlier]
        earlier = [padded[bisect_right(old.bounds, bound)] for bound in new.bounds]
    filled, messages, lower = [], 0.0, 0.0
    for up_to, upper in zip(map(sub, new.buckets, earlier), new.bounds, strict=True):
        if up_to < messages:
            return None
        if up_to != messages:
            filled.append((up_to - messages, lower, upper))
        messages, lower = up_to, upper
    if len(filled) < 2 or messages < 1:
        return None  # Within one bucket, nothing is known of the spread.
    total = squares = 0.0
    for number, (count, lower, upper) in enumerate(filled, 1):
        middle = (lower + upper) / 2
        if number == len(filled) and upper > _OPEN_ENDED_RATIO * lower:
            # Its middle means nothing, so its messages get the time that the others leave over.
            middle = min(upper, max(lower, (mean * messages - total) / count))
        total, squares = total + count * middle, squares + count * middle * middle
    ratio = math.sqrt(max(0.0, squares / total * messages / total - 1)) if total > 0 else math.nan
    return round(ratio, 3) if math.isfinite(ratio) else None
