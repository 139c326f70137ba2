import pytest

from tests.harness.github import shipping_to_github


@pytest.fixture
def github(world):
    world.agent("fix; progress; claim done")
    with shipping_to_github(world) as hub:
        yield hub
