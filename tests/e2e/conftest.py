"""One cluster with real kubelets serves the whole run."""

from contextlib import ExitStack

import pytest

from tests.e2e import release
from tests.e2e.workloads import Workloads
from tools.cluster import real_cluster


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name == "test_lifecycle.py")  # last, since it uninstalls


@pytest.fixture(scope="session")
def api(pytestconfig):
    """The cluster's admin."""
    with ExitStack() as stack:
        with pytestconfig.pluginmanager.get_plugin("capturemanager").global_and_fixture_disabled():
            client = stack.enter_context(real_cluster())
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
