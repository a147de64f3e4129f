import pytest

from tests.core.drive import COMBINATIONS, Drive, pipeline

STREAMS = [(20, 0.0, 0.0), (10, 0.0, 0.0), (200, 0.0, 0.0)]  # rate, jitter, noise
STREAMS += [(10, 0.2, 0.008), (20, 0.3, 0.01), (50, 0.4, 0.015), (200, 0.4, 0.01)]


@pytest.fixture(params=COMBINATIONS)
def combination(request):
    return request.param


@pytest.fixture(params=STREAMS, ids=lambda stream: "{}Hz-jitter{}-noise{}".format(*stream))
def make(request, combination):
    return lambda **settings: Drive(pipeline(combination, **settings), *request.param)


@pytest.fixture
def drive(make):
    return make()
