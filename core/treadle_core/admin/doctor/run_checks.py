"""Which checks there are, and in what order they run."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from treadle_core.config.environment import read_environment_leniently
from treadle_core.config.home import Home
from treadle_core.config.schema import Config
from treadle_core.config.settings import Settings, read_config
from treadle_core.errors import Refused
from treadle_core.store.connect import URL
from . import machine
from .agents import examine_agent
from .database import examine_database
from .diagnosis import Diagnosis, guarded, skipped
from .mcp_servers import examine_mcp_server
from .projects import examine_github, examine_project
from .sandbox import examine_landlock, examine_namespaces, probe_sandbox


class Doctor:
    def __init__(self, environ: Mapping[str, str]) -> None:
        home, config = Home.find(environ), None
        env = read_environment_leniently(home.dotenv, environ)
        with suppress(Refused, OSError, UnicodeError):
            config = read_config(home.config)
        # Defaults stand in for a file that cannot be read, so that all else can be checked.
        self.settings = Settings(home, config or Config(), env)
        self.has_config = config is not None

    def installation(self) -> Iterator[Diagnosis]:
        settings, home = self.settings, self.settings.home
        usable = f"Let this user read and write {home.path}, or set TREADLE_HOME."
        checks: dict[str, Callable[[], Iterator[Diagnosis]]] = {
            "home": partial(machine.examine_home, home),
            "configuration": partial(machine.examine_config, home),
            "secrets": partial(machine.examine_dotenv, home),
            "database": partial(examine_database, settings),
            "disk": partial(machine.examine_disk, home),
            "git": partial(machine.examine_git, settings),
            "user": machine.examine_user,
            "namespaces": partial(examine_namespaces, settings),
            "landlock": partial(examine_landlock, settings),
            "sandbox": partial(probe_sandbox, settings),
        }
        for check, examine in checks.items():
            yield from guarded(check, examine, usable)

    def agents(self, *, is_live: bool) -> Iterator[Diagnosis]:
        if URL in self.settings.env and not self.settings.home.worker_name.exists():
            yield skipped("agents", "Only workers run them, and none has run in this home.")
            return
        for name in self.settings.config.agent_names:
            is_needed = self.has_config and name.lower() in self.settings.config.default_agents
            examine = partial(
                examine_agent, name, self.settings, is_needed=is_needed, is_live=is_live
            )
            yield from guarded(f"agent {name}", examine, "Install its program again.")

    def team_tools(self) -> Iterator[Diagnosis]:
        for name in self.settings.config.mcp:
            examine = partial(examine_mcp_server, name, self.settings)
            yield from guarded(f"mcp {name}", examine, f"Correct mcp.{name}.")

    def projects(self) -> Iterator[Diagnosis]:
        github = partial(examine_github, self.settings)
        yield from guarded("github", github, "Check GITHUB_TOKEN and GITHUB_API_URL.")
        if not self.has_config:
            yield skipped("projects", "They cannot be known until the configuration is mended.")
        elif not self.settings.config.projects:
            yield skipped("projects", "None is configured. `treadle init` adds one.")
        for name in self.settings.config.projects:
            examine = partial(examine_project, name, self.settings)
            yield from guarded(f"project {name}", examine, f"Correct projects.{name}.")
