"""The agent's flags."""

from pathlib import Path

from pydantic import Field

from nodecpu_core.access.service_account import SERVICE_ACCOUNT_DIR
from nodecpu_core.daemon import DaemonSettings


class AgentSettings(DaemonSettings, cli_prog_name="nodecpu-agent"):
    """Measures this node's CPU, publishes its NodeCpuProfile and serves its pods' CPU counters.

    Every flag can also be given as a NODECPU_* variable.
    """

    node_name: str = Field(pattern=r"^[a-z0-9][a-z0-9.-]*$", description="the name of the Node that this runs on")
    cgroup_root: Path = Field(default=Path("/sys/fs/cgroup"), description="where the node's cgroup tree is mounted")
    probe_interval: float = Field(default=10, ge=0.1, le=180, description="seconds between rounds of the probes")
    pmu_file: Path | None = Field(default=None, description="the init container's PMU result; else the agent probes")
    service_account_dir: Path = Field(
        default=SERVICE_ACCOUNT_DIR, description="where the pod's token and ca.crt are mounted; unused with KUBECONFIG"
    )
    startup_jitter: float = Field(
        default=3, ge=0, le=600, description="most seconds to wait, at random, before the first call to the API server"
    )
