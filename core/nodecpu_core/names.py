"""Names that users' selectors, scripts and policies depend on."""

GROUP = "nodecpu.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"
PREFIX = f"{GROUP}/"

PROFILES = "nodecpuprofiles"
MONITORS = "processingtimemonitors"

# Node labels
MACHINE_TYPE = f"{PREFIX}machine-type"
MAX_MHZ = f"{PREFIX}max-mhz"
MEASURED_MHZ = f"{PREFIX}measured-mhz"
BASE_MHZ = f"{PREFIX}base-mhz"
PMU_LEVEL = f"{PREFIX}pmu-level"
PMU_ARCHITECTURAL = f"{PREFIX}pmu-architectural"
PMU_STANDARD = f"{PREFIX}pmu-standard"
PMU_ENHANCED = f"{PREFIX}pmu-enhanced"
CPU_MODEL = f"{PREFIX}cpu-model"
MICROARCHITECTURE = f"{PREFIX}microarchitecture"
CPU_CLASS = f"{PREFIX}cpu-class"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"

# Node annotations: an admin sets the first; the second marks a Node that the operator has labelled.
MACHINE_TYPE_OVERRIDE = f"{PREFIX}machine-type-override"
LABELED = f"{PREFIX}labeled"

# The label of a flagged pod, then its annotations
UNEVEN_CPU = f"{PREFIX}uneven-cpu"
EVIDENCE = f"{PREFIX}evidence"
FLAGGED_BY = f"{PREFIX}monitor"

# How the parts find each other in the install's namespace
AGENT_SELECTOR = "app.kubernetes.io/name=nodecpu,app.kubernetes.io/component=agent"
OPERATOR_SELECTOR = "app.kubernetes.io/name=nodecpu,app.kubernetes.io/component=operator"
PORT_NAME = "http"
LEASE = "nodecpu-operator"
