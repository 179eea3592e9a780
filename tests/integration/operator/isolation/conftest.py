import pytest

from tests.integration.operator.isolation.bystander import Bystander
from tests.integration.operator.isolation.crowd import Crowd
from tools.harness.control_plane import ControlPlane
from tools.harness.installation import Installation


@pytest.fixture
def cluster():
    """A control plane for each test: starting one is quicker than deleting what these tests make."""
    with ControlPlane() as plane:
        installation = Installation(plane)
        yield installation
        for process in installation.processes:
            print(f"--- {process.log_path.name}\n{process.log()[-4000:]}")
        installation.stop_processes()


@pytest.fixture
def unharmed(cluster, fleet):
    """`with unharmed() as operator` starts the operator, and fails if anyone else suffers during the block."""
    return Bystander(cluster, fleet).watching


@pytest.fixture
def crowd(plane, fleet):
    with Crowd(plane, fleet) as crowd:
        yield crowd
