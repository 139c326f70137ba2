import pytest


@pytest.fixture
def github(world, hub):
    world.agent("fix; progress; claim done")
    return hub
