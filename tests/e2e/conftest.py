"""One cluster with real kubelets serves the whole run."""

from contextlib import ExitStack

import pytest

from tests.e2e import release
from tests.e2e.workloads import Workloads
from tools.cluster import first_release, real_cluster


def pytest_collection_modifyitems(items):
    # The upgrade needs an empty cluster and leaves this build installed. The tests of the lifecycle uninstall it.
    items.sort(key=lambda item: {"test_upgrade.py": -1, "test_lifecycle.py": 1}.get(item.path.name, 0))


@pytest.fixture(scope="session")
def api(request, pytestconfig):
    """The cluster's admin."""
    upgrading = any("first_release_installed" in item.fixturenames for item in request.session.items)
    with ExitStack() as stack:
        with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            client = stack.enter_context(real_cluster(with_first_release=upgrading and first_release.is_in_clone()))
        yield client


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (api := item.funcargs.get("api")):
        report.sections.append(("the cluster", release.describe(api)))
    return report


@pytest.fixture
def installed(api):
    if not release.is_installed(api):
        release.install(api)


@pytest.fixture
def workloads(api, installed):
    workloads = Workloads(api)
    yield workloads
    workloads.remove()
