from contextlib import contextmanager

from tests.harness.github.hub import ACCOUNT, NAME, TOKEN, Hub
from tests.harness.github.server import served
from tests.harness.world import CHECK


@contextmanager
def shipping_to_github(world):
    """Gives the world a project, `hub.clone`, whose origin is on the stand-in."""
    with served(Hub(world.root / "github")) as hub:
        hub.clone = world.project(check=CHECK)
        hub.clone.git("push", hub.bare, "main")
        hub.clone.git("remote", "add", "origin", f"{hub.url}/{NAME}.git")
        world.env |= {"GITHUB_API_URL": f"{hub.url}/api/v3", "GITHUB_TOKEN": TOKEN}
        world.configure(github={"account": ACCOUNT, "poll_interval": "0.1s"})
        yield hub
    assert not hub.violations
