"""How much a window's message times differ from each other, from histogram buckets. No I/O."""

import math
from bisect import bisect_right
from itertools import pairwise

from nodecpu_operator.sampling.sources.reading import Reading

# A last bucket that is this many times wider than what lies below it stands for infinity.
_OPEN_ENDED_RATIO = 100


def variability(old: Reading, new: Reading, mean: float) -> float | None:
    """Standard deviation over mean, taking each message to lie in the middle of its bucket."""
    earlier = list(old.buckets)
    if old.bounds != new.bounds:
        if not (new.native and set(old.bounds) <= set(new.bounds)):
            return None
        padded = [0.0, *earlier]
        earlier = [padded[bisect_right(old.bounds, bound)] for bound in new.bounds]
    up_to = [0.0, *(now - then for now, then in zip(new.buckets, earlier, strict=True))]
    edges = pairwise([0.0, *new.bounds])
    filled = [(more - less, *edge) for (less, more), edge in zip(pairwise(up_to), edges, strict=True) if more != less]
    if len(filled) < 2 or min(filled)[0] < 0 or up_to[-1] < 1:
        return None  # Within one bucket, nothing is known of the spread.
    points = [(count / up_to[-1], (lower + upper) / 2) for count, lower, upper in filled]
    last_count, lower, upper = filled[-1]
    if upper > _OPEN_ENDED_RATIO * lower:
        # Its middle means nothing, so its messages get the time that the others leave over.
        left_over = (mean - sum(share * middle for share, middle in points[:-1])) * up_to[-1] / last_count
        points[-1] = points[-1][0], min(upper, max(lower, left_over))
    centre = sum(share * middle for share, middle in points)
    variance = sum(share * (middle - centre) * (middle - centre) for share, middle in points)
    ratio = math.sqrt(variance) / centre if centre > 0 else math.nan
    return round(ratio, 3) if math.isfinite(ratio) else None
