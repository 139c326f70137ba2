from contextlib import contextmanager

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.harness.downloads import run
from tests.harness.github.automation import APP_ID
from tests.harness.github.hub import ACCOUNT, NAME, TOKEN, Hub
from tests.harness.github.server import served
from tests.harness.programs import need
from tests.harness.repo import GIT_ENV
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


def as_an_app(world, hub):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    (path := world.root / "app.pem").write_bytes(pem)
    hub.app_key = key.public_key()
    del world.env["GITHUB_TOKEN"]
    world.env |= {"GITHUB_APP_ID": APP_ID, "GITHUB_APP_PRIVATE_KEY": str(path)}


def signing_with_ssh(world):
    """Returns the options with which git checks such a signature."""
    key, signers = world.root / "signing-key", world.root / "allowed-signers"
    run(need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key, env=GIT_ENV)
    signers.write_text(f"bot@example.com {key.with_suffix('.pub').read_text()}")
    world.configure(commits={"signing_key": str(key), "email": "bot@example.com"})
    return "-c", f"gpg.ssh.allowedSignersFile={signers}"
