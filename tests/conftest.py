import os
from pathlib import Path

import pytest

from tools.harness.tools import MissingToolError


@pytest.fixture(scope="session")
def test_data():
    """The folder of outside test data."""
    if not os.environ.get("NODECPU_TEST_DATA"):
        pytest.skip("NODECPU_TEST_DATA is not set")
    return Path(os.environ["NODECPU_TEST_DATA"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    try:
        return (yield)
    except MissingToolError as error:
        pytest.skip(str(error))


pytest_runtest_call = pytest_runtest_setup
