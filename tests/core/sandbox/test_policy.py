import os
import re
import socket

import pytest

from treadle_core.config.schema import Limits, ProjectConfig
from treadle_core.errors import Refused
from treadle_core.sandbox import policy
from treadle_core.sandbox.backends import landlock
from treadle_core.sandbox.paths import around

PIPX, UV = ".local/share/pipx/venvs/black", ".local/share/uv"
NODE = ".nvm/versions/node/v22"
# Each program prints a file that lies where the real one keeps its libraries.
PROGRAMS = {
    ".pyenv/shims/python9": "$PYENV_ROOT/versions/9/lib/os.py",
    ".cargo/bin/cargo": "$RUSTUP_HOME/toolchains/stable/lib/std",
    f"{NODE}/lib/node_modules/npm/bin/npm-cli.js": f"~/{NODE}/lib/node_modules/npm/lib/cli.js",
    f"{PIPX}/bin/black": f"~/{PIPX}/lib/python9/black.py",
    f"{UV}/tools/ruff/bin/ruff": f"~/{UV}/python/cpython/lib/os.py",
    f"{UV}/python/cpython/bin/python3": f"~/{UV}/python/cpython/lib/os.py",
    "bin/mine": "~/bin/mine.conf",
}
LINKS = {
    f"{NODE}/bin/npm": f"{NODE}/lib/node_modules/npm/bin/npm-cli.js",
    ".local/bin/black": f"{PIPX}/bin/black",
    ".local/bin/ruff": f"{UV}/tools/ruff/bin/ruff",
    f"{UV}/tools/ruff/bin/python3": f"{UV}/python/cpython/bin/python3",
}
CREDENTIALS = (
    *(".ssh/id_ed25519", ".npmrc", ".netrc", ".cargo/credentials.toml", ".config/gh/hosts.yml"),
    *(f"{UV}/credentials/credentials.toml", ".local/share/keyrings/login", f"{NODE}/etc/npmrc"),
    *(".local/share/treadle/.env", "lib/private", "share/private"),
)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def home(tmp_path):
    for program, library in PROGRAMS.items():
        put(tmp_path / program, f"#!/bin/sh\ncat {library.replace('~', str(tmp_path))}\n")
        for name, folder in {"$PYENV_ROOT": ".pyenv", "$RUSTUP_HOME": ".rustup", "~": "."}.items():
            library = library.replace(name, folder)
        put(tmp_path / library, "works\n")
    for link, target in LINKS.items():
        (tmp_path / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / link).symlink_to(tmp_path / target)
    for name in CREDENTIALS:
        put(tmp_path / name, "private\n")
    return tmp_path


async def confined(world, script, home):
    folders = (".pyenv/shims", ".cargo/bin", f"{NODE}/bin", ".local/bin", "bin", ".")
    path = os.pathsep.join([*(str(home / folder) for folder in folders), os.defpath])
    world.env |= {"HOME": str(home), "PATH": path}
    world.agent(script)
    loop = await world.run(max_ticks=1)
    assert loop.last_tick, loop.state
    return loop.last_tick.output.splitlines()


async def test_toolchains_in_a_home_folder_work(world, home, level):
    printed = await confined(world, "python9; cargo; npm; black; ruff; mine", home)

    assert printed[-6:] == ["works"] * 6


async def test_a_toolchains_neighbours_stay_unreadable_and_it_stays_unwritable(world, home, level):
    reads = [f"cat {home / name}" for name in CREDENTIALS]
    writes = [f"touch {home / name}" for name in (".cargo/bin/new", ".pyenv/new")]
    script = "; ".join(f"{attempt} 2> /dev/null || echo refused" for attempt in (*reads, *writes))

    printed = await confined(world, script, home)

    assert printed.count("refused") == len(CREDENTIALS) + 2


@pytest.mark.parametrize("level", ["full", "files"])
def test_only_harmless_and_granted_variables_pass(tmp_path, level):
    passing = {"LANG": "C.UTF-8", "MINE": "x"}
    proxies = {"no_proxy": "localhost", "http_proxy": "http://a:1"}
    others = {"AWS_SECRET_ACCESS_KEY": "x", "SSH_AUTH_SOCK": "x", "HTTPS_PROXY": "http://u:p@a:1"}
    env = {**passing, **proxies, **others, "PATH": ".:bin::/usr/bin"}
    project = ProjectConfig(repo="/shop", env=["MINE"])

    seen = policy.policy_for(project, env, Limits(), hidden=[tmp_path], level=level).env
    passing |= proxies if level == "files" else {}

    assert {name: seen[name] for name in env if name in seen} == {**passing, "PATH": "/usr/bin"}


def test_a_link_cannot_grant_treadles_home(tmp_path):
    put(tmp_path / "data/treadle/.env", "")
    put(tmp_path / "data/other", "")
    for link in ("direct", "data/beside"):
        (tmp_path / link).symlink_to(tmp_path / "data/treadle")

    granted = around([tmp_path / "data/treadle"], [tmp_path / "direct", tmp_path / "data"])

    assert granted == (str(tmp_path / "data/other"),)


async def test_without_landlock_a_loop_is_refused_until_the_sandbox_is_turned_off(
    world, monkeypatch
):
    monkeypatch.setattr(landlock, "landlock_abi", lambda: 0)
    world.configure(sandbox="files")
    world.agent("claim done")

    with pytest.raises(Refused, match=r"no Landlock.*sandbox = false"):
        world.start()

    world.configure(sandbox=False)
    assert not world.start().spec.sandboxed


@pytest.mark.parametrize("named_by", ["XDG_RUNTIME_DIR", "DOCKER_HOST"])
def test_an_old_kernel_with_a_container_socket_is_refused(tmp_path_factory, monkeypatch, named_by):
    folder = tmp_path_factory.mktemp("run")
    path = folder / "docker.sock"
    env = {named_by: f"unix://{path}" if named_by == "DOCKER_HOST" else str(folder)}
    monkeypatch.setattr(policy, "_RUNTIME_FOLDER", str(folder / "system"))
    monkeypatch.setattr(policy, "landlock_abi", lambda: 6)
    policy.require_sandbox("files", None, env)

    with socket.socket(socket.AF_UNIX) as door:
        door.bind(str(path))

    with pytest.raises(Refused, match=f"{path}, which is a way out"):
        policy.require_sandbox("files", None, env)
    policy.require_sandbox("files", ProjectConfig(repo="/shop", sockets=[str(path)]), env)
    monkeypatch.setattr(policy, "landlock_abi", lambda: 9)
    policy.require_sandbox("files", None, env)


async def test_path_opens_neither_the_operators_checkout_nor_a_file_that_is_no_program(world):
    repo = world.project({"app.txt": "broken\n", "bin/dev": "#!/bin/sh\n"})
    put(key := repo.path / "lib/prod.key", "private")
    (notes := world.root / "notes").write_text("private")
    (tools := world.root / "tools").mkdir()
    (tools / "notes").symlink_to(notes)
    world.env["PATH"] += f":{repo.path}/bin:{tools}"
    world.agent(f"cat {key} {notes} > $TRACES/seen; fix")

    await world.run()

    assert (world.traces / "seen").read_text() == ""


async def test_a_socket_in_a_folder_that_may_be_read_is_out_of_reach(world):
    (folder := world.root / "ro").mkdir()
    world.project(read=[str(folder)])
    connect = f"import socket as s; s.socket(s.AF_UNIX).connect('{folder}/s')"
    world.agent(f'python3 -S -c "{connect}" 2> $TRACES/error; fix')
    if not (landlock.landlock_abi() >= landlock.ABI_WITH_SOCKET_RULES):
        pytest.skip("This kernel's Landlock has no rules for sockets.")

    with socket.socket(socket.AF_UNIX) as door:
        door.bind(str(folder / "s"))
        door.listen()
        await world.run()

    assert re.search("PermissionError|ConnectionRefused", (world.traces / "error").read_text())
