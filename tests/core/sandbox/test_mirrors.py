import json
import os
from pathlib import Path

import pytest

from tests.harness.programs import need
from tests.harness.web import TOKEN, Site
from tests.harness.world import CHECK
from treadle_core.sandbox.network.registry_discovery import built_in_registries, downloads_on
from treadle_core.sandbox.registries.model import Registry
from treadle_core.sandbox.registries.settings import package_settings

pytestmark = pytest.mark.slow

# The token is in no variable, and in no file that a package manager reads.
LOOK_FOR_TOKEN = (
    f"! (env; cat ~/.[!.]* ~/.config/*/* /etc/npmrc /etc/pip.conf) 2>&1 | grep {TOKEN[7:]}"
)
PYTHON_PROJECT = {"requirements.txt": "first\n", "app.txt": "broken\n"}
ADD_A_PACKAGE = (
    f"{LOOK_FOR_TOKEN} && uv pip install second && echo second >> requirements.txt && fix"
)
PYTHON_CHECK = f"python -c 'import first' && {CHECK} && python -c 'import second'"


def save(world, name, text):
    (file := world.root / "user" / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.fixture
def with_npm(world):
    world.env["PATH"] += os.pathsep + str(Path(need("npm")).parent)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".config/pip/pip.conf", "\ufeff[global]\r\nIndex_URL = http://me:{token}@{mirror}\r\n"),
        (".config/uv/uv.toml", '[[index]]\nurl = "http://me:{token}@{mirror}"\ndefault = true\n'),
    ],
)
async def test_python_packages_come_from_the_mirror_whose_token_stays_outside(
    world, site, level, name, text
):
    for package in ("first", "second"):
        site.add_wheel("/private/simple", package)
    save(world, name, text.format(token=TOKEN, mirror=f"127.0.0.1:{site.port}/private/simple"))
    world.project(PYTHON_PROJECT)
    world.agent(ADD_A_PACKAGE)

    loop = await world.run(check=PYTHON_CHECK, max_ticks=1)

    assert loop.is_verified, loop.state
    assert all(has_token for *_, has_token in site.requests())


@pytest.mark.parametrize("token", ["Zq81LmXw04TbNc7K", "1aB2cD-eF3gH4iJ5kL6mN7oP8", "0f" * 24])
async def test_a_token_in_a_mirrors_path_stays_outside(world, site, level, token):
    for package in ("first", "second"):
        site.add_wheel(f"/{token}/simple", package, files_at=f"{site.url}/{token}/files")
    save(world, ".config/pip/pip.conf", f"[global]\nindex-url = {site.url}/{token}/simple\n")
    world.project(PYTHON_PROJECT)
    seen, page = world.traces / "seen", f"{site.url}/{'x' * len(token)}/simple/first/"
    world.agent(f"""
        {ADD_A_PACKAGE}
        (env; cat ~/.config/*/*) > {seen}
        python3 -c "import urllib.request as r; print(r.urlopen('{page}').read())" >> {seen}
    """)

    loop = await world.run(check=PYTHON_CHECK, max_ticks=1)

    assert loop.is_verified, loop.state
    assert f"/{'x' * len(token)}/files/first" in seen.read_text()
    assert token not in seen.read_text()


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize("is_committed", [True, False])
async def test_no_branch_gets_a_blanked_address(world, site, is_committed):
    token = "Zq81LmXw04TbNc7K"
    world.env["UV_DEFAULT_INDEX"] = index = f"{site.url}/{token}/simple"
    repo = world.project({"app.txt": "broken\n", "lock": index * is_committed})
    world.agent('echo "$UV_DEFAULT_INDEX" | tee lock; fix')

    loop = await world.run(check=CHECK, max_ticks=1)

    assert repo.read(loop.branch, "lock").strip() == index * is_committed
    assert loop.is_verified == is_committed
    assert token not in loop.last_tick.output


@pytest.mark.parametrize(
    "path",
    [
        *("artifactory/api/pypi/python-virtual-2024-prod", "repository/PyPI_Internal_Mirror_2"),
        "org/6c1f0e52-93b7-4a0d-8e21-5d7c9b3a4f10/_packaging/feed/pypi",
    ],
)
def test_a_mirror_with_a_long_name_keeps_its_address(path):
    url = f"https://Mirror0fAllThePackages/{path}/simple"

    assert [one.url for one in package_settings({"UV_INDEX_URL": url}).mirrors][-1] == url


@pytest.mark.usefixtures("with_npm")
async def test_npm_reaches_a_mirror_over_tls_and_its_lock_file_has_the_real_address(world, machine):
    mirror = "https://mirror.test/private/npm"
    for package in ("first", "second"):
        machine.internet.add_tarball(mirror, package)
    login = "//mirror.test/private/npm/:_authToken=${MIRROR_LOGIN}"
    save(world, ".npmrc", f"registry={mirror}/\n{login}\ncafile={machine.authority}\naudit=false\n")
    world.env["MIRROR_LOGIN"] = TOKEN
    repo = world.project({"package.json": json.dumps({"dependencies": {"first": "1"}})})
    world.agent(f"{LOOK_FOR_TOKEN} && npm install second && cp package-lock.json lock.txt")
    check = "node -e \"require('first'); require('second')\""

    loop = await world.json("run", "add it", "--check", check, "--max-ticks", "1")

    assert loop["verified"]
    assert f"{mirror}/second/-/second-1.0.0.tgz" in repo.read(loop["branch"], "lock.txt")


async def test_files_come_from_where_the_mirror_says_and_no_other_host_opens(world, machine):
    for package in ("pip", "second"):
        machine.internet.add_wheel("/simple", package, files_at="https://files.test/files")
    world.env |= {"PIP_INDEX_URL": "https://mirror.test/simple", "PIP_CERT": str(machine.authority)}
    world.project()
    world.agent("""
        python3 -m venv $TMPDIR/v && $TMPDIR/v/bin/pip install second &&
            ! (echo > /dev/tcp/other.test/443) && fix
    """)

    loop = await world.json("run", "fix", "--check", CHECK, "--max-ticks", "1")

    assert (loop["verified"], loop["refused_hosts"]) == (True, ["other.test"])


@pytest.mark.usefixtures("namespaces")
async def test_a_local_mirror_may_keep_its_files_on_another_port(world, site):
    with Site(site.folder).serve() as files:
        for package in ("first", "second"):
            site.add_wheel("/simple", package, files_at=f"http://127.0.0.1:{files.server_port}/f")
        world.env["UV_DEFAULT_INDEX"] = f"{site.url}/simple"
        world.project(PYTHON_PROJECT)
        world.agent(ADD_A_PACKAGE)

        loop = await world.run(check=PYTHON_CHECK, max_ticks=1)

        files.shutdown()
    assert loop.is_verified, loop.state


REQUESTS = """
import http.client, sys
for method, path in (line.split() for line in sys.argv[2:]):
    (connection := http.client.HTTPConnection("127.0.0.1", sys.argv[1])).request(method, path)
    print(connection.getresponse().read())
"""


@pytest.mark.usefixtures("namespaces")
async def test_the_token_only_reads_packages_and_never_comes_back(world, site):
    save(world, ".npmrc", f"registry={site.url}/npm/\n//{site.url[7:]}/npm/:_authToken={TOKEN}")
    asked = ["GET /npm/a", "PUT /npm/a", "GET /api", "GET /npm/%2e%2e/api", "GET /npm/-/whoami"]
    world.project({"ask.py": REQUESTS})
    world.agent(f"python ask.py {site.port} {' '.join(map(repr, asked))}")

    loop = await world.run(max_ticks=1)

    assert [has_token for *_, has_token in site.requests()] == [True, False, False, False, False]
    assert "Nothing here for Bearer xxx" in loop.last_tick.output


async def test_settings_that_cannot_be_read_stop_a_loop_before_any_spend(world):
    save(world, ".config/uv/uv.toml", f"index-url = https://me:{TOKEN}@mirror.test")
    world.project(PYTHON_PROJECT)
    world.agent("fix")

    loop = await world.run()

    assert (loop.reason, world.runs()) == ("setup", [])
    assert "uv.toml cannot be read" in loop.state.detail
    assert TOKEN not in loop.model_dump_json()


SETTINGS = {
    ".netrc": f"machine go.test login me password {TOKEN}",
    ".config/go/env": "GOPROXY=https://go.test/mod,direct\n",
    ".cargo/config.toml": """
        source.crates-io.replace-with = "corp"
        registries.corp.index = "sparse+https://cargo.test/index/"
    """,
    ".cargo/credentials.toml": f'registries.corp.token = "{TOKEN}"',
    ".m2/settings.xml": f"""<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
        <servers><server><id>corp</id><username>me</username><password>{TOKEN}</password></server>
        </servers>
        <mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>https://maven.test/m2</url></mirror>
        </mirrors>
        <profiles><profile><properties><signing>{TOKEN}</signing></properties></profile></profiles>
    </settings>""",
}


def test_the_mirrors_of_go_cargo_and_maven_pass_without_their_tokens(world):
    for name, text in SETTINGS.items():
        save(world, name, text)

    found = package_settings(world.env)

    mirrors = ["https://cargo.test/index/", "https://go.test/mod/", "https://maven.test/m2/"]
    assert [credential.prefix for credential in found.credentials] == mirrors
    assert {"cargo", "go", "maven"}.isdisjoint(found.defaults)
    inside = json.dumps([found.files, found.env])
    assert all(mirror.removesuffix("/") in inside for mirror in mirrors)
    assert TOKEN not in inside


@pytest.mark.usefixtures("with_npm")
@pytest.mark.parametrize("kind", ["pypi", "npm"])
def test_a_package_manager_names_its_own_registry(world, kind):
    [registry] = built_in_registries(kind, {"PATH": world.env["PATH"]})

    assert registry.url.startswith("https://")


@pytest.mark.parametrize("has_uv", [False, True])
def test_a_mirror_for_pip_closes_the_built_in_index_unless_uv_would_use_it(tmp_path, has_uv):
    (tmp_path / "uv").touch(0o755 if has_uv else 0o644)
    environ = {"HOME": str(tmp_path), "PATH": str(tmp_path), "PIP_INDEX_URL": "https://mirror.test"}

    assert ("pypi" in package_settings(environ).defaults) == has_uv


def test_links_that_a_packages_author_wrote_are_not_places_to_download_from():
    version = {"dist": {"tarball": "https://cdn.test/a.tgz"}, "tarball": "https://evil.test/a"}
    page = {"versions": {"1": version}, "readme": '"tarball": "https://evil.test/b"'}
    registry = Registry(kind="npm", url="https://mirror.test")

    found = downloads_on(registry, f"{registry.url}/a", json.dumps(page).encode())

    assert found == ["https://cdn.test/a.tgz"]


@pytest.mark.usefixtures("namespaces")
async def test_a_token_serves_a_plain_registry_that_only_the_project_names(world, site):
    save(world, ".npmrc", f"//{site.url[7:]}/private/:_authToken={TOKEN}")
    site.put("/private/a", "A package")
    world.project({"ask.py": REQUESTS})
    world.agent(f"python ask.py {site.port} 'GET /private/a'")

    assert "A package" in (await world.run(max_ticks=1)).last_tick.output
