import pytest

from tests.harness.fault_proxy import FaultProxy
from tests.harness.simulated_fleet import SimulatedFleet


@pytest.fixture
def proxy(plane):
    with FaultProxy(plane) as proxy:
        yield proxy


@pytest.fixture
def fleet(cluster):
    with SimulatedFleet(cluster) as fleet:
        yield fleet
