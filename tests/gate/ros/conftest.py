from contextlib import ExitStack

import pytest

from tests.gate.ros.rig import BIN, Robot


@pytest.fixture
def robot(tmp_path):
    if not BIN:
        pytest.skip("`make test-ros` runs it, in a network of its own")
    with ExitStack() as stack:
        yield Robot(tmp_path, stack)
