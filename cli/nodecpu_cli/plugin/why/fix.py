"""A fix as `why` prints it: as a command, and as YAML for Git."""

import shlex
from collections.abc import Sequence

import msgspec
import yaml

from nodecpu_core.placement.choice import AffinityFix
from nodecpu_core.placement.workload import Workload


class Fix(AffinityFix):
    command: str | None = None

    @property
    def patch_yaml(self) -> str:
        return yaml.safe_dump(self.patch, sort_keys=False).rstrip()


def with_command(fix: AffinityFix, workload: Workload, kubectl_flags: Sequence[str]) -> Fix:
    """A Job gets no command, since its template cannot be patched."""
    if fix.patch is None or workload.kind == "job":
        return Fix(**dict(fix))
    words = ["kubectl", *kubectl_flags, "-n", workload.namespace, "patch", str(workload), "--type=merge"]
    return Fix(**dict(fix), command=shlex.join([*words, "-p", msgspec.json.encode(fix.patch).decode()]))
