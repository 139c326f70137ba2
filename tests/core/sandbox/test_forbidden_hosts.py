"""Hosts that forbid user namespaces, as stock Ubuntu and Docker do."""

import subprocess
import tomllib

import pytest

from tests.harness.world import CHECK, HAS_NAMESPACES
from treadle_core.sandbox.backends import availability

pytestmark = pytest.mark.slow

# The limit holds in this one namespace alone.
FORBID = [
    "unshare",
    "-Ur",
    "sh",
    "-c",
    'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"',
    "-",
]


@pytest.fixture
def forbidden(world):
    world.prefix = FORBID if HAS_NAMESPACES else []
    world.configure(sandbox=True)
    world.project()
    world.agent("fix")


@pytest.mark.usefixtures("forbidden")
async def test_no_loop_starts_until_the_operator_chooses_the_files_sandbox(world):
    refused = await world.cli("run", "fix", "--check", CHECK)

    assert (refused.returncode, world.engine.latest()) == (2, [])
    assert 'sandbox = "files"' in " ".join(refused.stderr.split())
    init = world.spawn("init", stdin=subprocess.PIPE)
    assert "user namespaces" in " ".join(init.communicate("\n" * 6 + "Yes\n")[0].split())
    assert tomllib.loads((world.home / "config.toml").read_text())["sandbox"] == "files"
    loop = await world.json("run", "fix", "--check", CHECK)
    assert loop["verified"]
    assert "sandbox: files only" in " ".join((await world.cli("status", loop["id"])).stdout.split())


@pytest.mark.usefixtures("forbidden", "namespaces")
async def test_a_loop_that_began_in_namespaces_never_goes_on_with_less(world):
    loop = world.start(check=CHECK)
    world.configure(sandbox="files")

    assert (await world.json("watch", loop.id))["reason"] == "sandbox"
    assert "max_user_namespaces" in world.engine.find(loop.id).state.detail
    assert world.runs() == []


@pytest.mark.parametrize(
    ("file", "text", "step"),
    [
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "apparmor_parser -r"),
        ("proc/sys/kernel/unprivileged_userns_clone", "0\n", "unprivileged_userns_clone=1"),
        ("proc/sys/user/max_user_namespaces", "0\n", "max_user_namespaces=15000"),
        (".dockerenv", "", "--security-opt seccomp=unconfined"),
        ("unrelated", "", "RestrictNamespaces"),
    ],
)
def test_the_step_is_the_one_for_this_host(tmp_path, monkeypatch, file, text, step):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text)
    monkeypatch.setattr(availability, "_ROOT", tmp_path)

    assert step in availability.step_for_this_host()
