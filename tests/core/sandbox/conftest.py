import pytest

from tests.harness.machine import Machine
from tests.harness.web import Site
from tests.harness.world import HAS_NAMESPACES


@pytest.fixture
def namespaces():
    if not HAS_NAMESPACES:
        pytest.skip("This host forbids user namespaces.")


@pytest.fixture(params=["full", "files"])
def level(request, world):
    if request.param == "full":
        request.getfixturevalue("namespaces")
    world.configure(sandbox=request.param == "full" or "files")
    return request.param


@pytest.fixture
def machine(world):
    with Machine(world, as_root=False) as machine:
        yield machine


@pytest.fixture(params=["root", "not root"])
def any_machine(request, world):
    with Machine(world, as_root=request.param == "root") as machine:
        yield machine


@pytest.fixture
def site(world):
    """A server on this machine's loopback."""
    site = Site(world.root / "site")
    site.put("/", "Hello")
    with site.serve() as server:
        site.port = server.server_port
        site.url = f"http://127.0.0.1:{site.port}"
        yield site
        server.shutdown()
