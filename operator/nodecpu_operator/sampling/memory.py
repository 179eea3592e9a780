"""How much memory the timed pods may take: for a monitor, for a namespace and in all."""

from nodecpu_operator.runtime.budget import MIB, Budget
from nodecpu_operator.sampling.sources.reading import SourceError

MAX_MONITOR_PODS = 5_000
MAX_NAMESPACE_PODS = 15_000
MAX_PODS = 60_000
LEAST_PODS_COUNTED = 10
# What a monitor has beyond the usual, which is mostly its kinds of job.
_KINDS_BYTES, _NAMESPACE_KINDS_BYTES = 128 * MIB, 80 * MIB
_RECORDING_BYTES, _NAMESPACE_RECORDING_BYTES = 80 * MIB, 32 * MIB
# A pod's last totals may be this large at no extra charge.
_USUAL_SNAPSHOT_BYTES = 1024
# What a kind of job takes while its window is being judged.
_KIND_BYTES = 250


class SamplingMemory:
    def __init__(self) -> None:
        self.pods = Budget(MAX_PODS, MAX_NAMESPACE_PODS)
        self.kind_bytes = Budget(_KINDS_BYTES, _NAMESPACE_KINDS_BYTES)
        self.recording_bytes = Budget(_RECORDING_BYTES, _NAMESPACE_RECORDING_BYTES)


def kind_bytes_of(packed_snapshot: bytes, kinds: int) -> int:
    return max(0, len(packed_snapshot) + _KIND_BYTES * kinds - _USUAL_SNAPSHOT_BYTES)


def no_room_for_kinds() -> SourceError:
    limit = f"{_NAMESPACE_KINDS_BYTES // MIB} MiB for a namespace's, and {_KINDS_BYTES // MIB} MiB in all"
    fix = "choose other labels in groupBy"
    return SourceError("TooManyKinds", f"has more kinds of job than there is room for, which is {limit}; {fix}")
