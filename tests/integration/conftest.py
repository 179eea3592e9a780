"""One control plane serves the whole run, and is emptied after each test."""

import pytest

from tools.harness.control_plane import ControlPlane
from tools.harness.fault_proxy import FaultProxy
from tools.harness.installation import Installation
from tools.harness.simulated_fleet import SimulatedFleet


@pytest.fixture(scope="session")
def shared_installation():
    with ControlPlane() as plane:
        installation = Installation(plane)
        installation.reset()
        yield installation


@pytest.fixture
def cluster(shared_installation):
    """The chart's CRDs, rights and policies, with no nodes and no daemons yet."""
    yield shared_installation
    for process in shared_installation.processes:
        print(f"--- {process.log_path.name}\n{process.log()[-4000:]}")  # pytest shows this if the test failed
    shared_installation.reset()


@pytest.fixture
def plane(cluster):
    return cluster.plane


@pytest.fixture
def api(cluster):
    """The cluster's admin."""
    return cluster.api


@pytest.fixture
def scheduler(cluster):
    cluster.processes.append(cluster.plane.start_scheduler())


@pytest.fixture
def controller_manager(cluster):
    cluster.processes.append(cluster.plane.start_controller_manager())


@pytest.fixture
def proxy(plane):
    with FaultProxy(plane) as proxy:
        yield proxy


@pytest.fixture
def fleet(cluster):
    with SimulatedFleet(cluster) as fleet:
        yield fleet
