import asyncio
import os
import re
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from tests.harness.chat import open_chat
from tests.harness.github import shipping_to_github
from tests.harness.github.specification import Specification
from tests.harness.postgres import Cluster
from tests.harness.world import World
from treadle_core.app import FORK_SERVER
from treadle_core.cluster import worker
from treadle_core.engine import runner
from treadle_core.engine.launcher import Launcher

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
settings.load_profile("seeded")

_HARMLESS = re.compile(r"PATH|HOME|LANG|TMPDIR|CI|TERM|COLUMNS|PYTEST_\w+|TREADLE_TEST_\w+")
_FOR_DOWNLOADS = re.compile(r"(PIP|UV|NPM_CONFIG|SSL)_\w+|\w+_CA_(BUNDLE|CERTS)")
_SLOW_FIXTURES = {"postgres", "machine", "any_machine", "page", "model"}


def pytest_configure():
    """No test, and nothing that a test starts, sees the developer's keys or settings."""
    for name in [*os.environ]:
        if not _HARMLESS.fullmatch(name) and not _FOR_DOWNLOADS.fullmatch(name):
            del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def one_fork_server(tmp_path_factory):
    """Runners in this process share it, because starting one takes longer than most tests."""
    launcher = Launcher(tmp_path_factory.mktemp("forks") / "tick-errors.log", FORK_SERVER)
    lent = SimpleNamespace(launch=launcher.launch, log=launcher.log, close=lambda: None)
    with pytest.MonkeyPatch.context() as patch:
        for module in (runner, worker):
            patch.setattr(module, "Launcher", lambda *_: lent)
        yield launcher
    launcher.close()


def pytest_generate_tests(metafunc):
    """Store and acceptance tests run on both databases, unless they say otherwise."""
    if "database" not in metafunc.fixturenames:
        return
    if marker := metafunc.definition.get_closest_marker("on"):
        metafunc.parametrize("database", marker.args, indirect=True)
    elif metafunc.definition.path.parent.name in ("acceptance", "store"):
        metafunc.parametrize("database", ["sqlite", "postgres"], indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that are slow by their folder, their database or their fixtures."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if (
            item.path.parent.name == "acceptance"
            or parameters.get("database") == "postgres"
            or _SLOW_FIXTURES.intersection(item.fixturenames)
        ):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def postgres():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def database(request):
    """The URL of an empty Postgres database, or None for SQLite."""
    chosen = getattr(request, "param", os.environ.get("TREADLE_TEST_DATABASE"))
    if chosen != "postgres":
        yield None
        return
    cluster = request.getfixturevalue("postgres")
    yield (url := cluster.create())
    cluster.drop(url)


@pytest.fixture
async def world(tmp_path_factory, database):
    world = World(tmp_path_factory.mktemp("w"), database)
    yield world
    await world.close()


@pytest.fixture(scope="session")
def specification(tmp_path_factory):
    return Specification(tmp_path_factory.mktemp("github"))


@pytest.fixture
def hub(world, request):
    """After a slow test, all that was asked and answered must fit GitHub's own description."""
    is_slow = request.node.get_closest_marker("slow")
    specification = request.getfixturevalue("specification") if is_slow else None
    with shipping_to_github(world) as hub:
        yield hub
    if specification:
        assert specification.problems(hub.exchanges) == []


@pytest.fixture
async def workspace(world):
    """A local Slack that no server has connected to yet."""
    async with open_chat(world) as chat:
        yield chat


@pytest.fixture
async def chat(workspace):
    """A local Slack with a server connected."""
    async with _in_a_task(workspace.serving()):
        yield workspace


@asynccontextmanager
async def _in_a_task(context):
    """A fixture is set up and torn down in different tasks, which a task group cannot bear."""
    entered, leave = asyncio.Event(), asyncio.Event()

    async def hold():
        async with context:
            entered.set()
            await leave.wait()

    task = asyncio.create_task(hold())
    task.add_done_callback(lambda _: entered.set())
    await entered.wait()
    yield
    leave.set()
    await task
