import itertools

import pytest

from tools.generators.machines import spec_of


@pytest.fixture
def spec(tmp_path):
    """Gives the spec of a machine that has the given files."""
    serial = itertools.count()
    return lambda contents, peaks=None: spec_of(tmp_path / str(next(serial)), contents, peaks)
