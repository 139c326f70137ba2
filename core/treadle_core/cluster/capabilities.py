"""Finds out which agents this machine can run, and which repositories it can reach."""

import asyncio
import logging
import time
from collections.abc import Iterator

from treadle_core.config.settings import Settings
from treadle_core.engine.build_agent import agent_for
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.forges.git_remote import reaching
from treadle_core.loop.spec import Spec
from treadle_core.text import one_line
from treadle_core.workspace.git import GitError

log = logging.getLogger(__name__)

_AGENTS_STALE_AFTER_S = 30

_REACHABLE_STALE_AFTER_S = 600
_UNREACHABLE_STALE_AFTER_S = 30
_LONGEST_TRY_S = 30


class AgentAvailability:
    def __init__(self) -> None:
        self._settings: Settings | None = None
        self._stale_at = 0.0
        self._lacks: dict[str, str] = {}

    def lacks(self, settings: Settings) -> dict[str, str]:
        """Why, by each one's name in lower case. A program can be installed at any time."""
        if settings is not self._settings or time.monotonic() > self._stale_at:
            found = dict(_missing(settings))
            newly_missing = found.keys() - self._lacks.keys()
            for name in sorted(newly_missing & settings.config.default_agents):
                log.error("This worker cannot run the agent %s: %s", name, found[name])
            self._settings, self._lacks = settings, found
            self._stale_at = time.monotonic() + _AGENTS_STALE_AFTER_S
        return self._lacks


def _missing(settings: Settings) -> Iterator[tuple[str, str]]:
    for name in settings.config.agent_names:
        try:
            agent_for(Spec(goal="", agent=name), settings)
        except Refused as refusal:
            yield name.lower(), str(refusal)


class RepoReachability:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tried_at: dict[str, float] = {}
        # For each repository: why it cannot be reached, or None.
        self.found: dict[str, str | None] = {}

    def take_due(self, repos: set[str]) -> list[str]:
        """Those to try now, of these and the configured ones. They count as tried from now."""
        projects = self._engine.settings.last_good().config.projects.values()
        due = [repo for repo in repos | {one.repo for one in projects} if self._is_due(repo)]
        self._tried_at |= dict.fromkeys(due, time.monotonic())
        return due

    async def try_out(self, repo: str) -> None:
        mask, deadline = self._engine.settings.last_good().mask, time.monotonic() + _LONGEST_TRY_S
        git = reaching(self._engine.git, None).until(lambda: time.monotonic() > deadline)
        try:
            await asyncio.to_thread(git, "ls-remote", "--", repo, "HEAD")
            why = None
        except (GitError, OSError) as error:
            why = one_line(mask(str(error)), 300)
        if why and why != self.found.get(repo):
            log.error("This worker cannot reach %s, and takes none of its loops: %s", repo, why)
        self.found = self.found | {repo: why}

    def _is_due(self, repo: str) -> bool:
        if repo not in self._tried_at:
            return True
        wait = _UNREACHABLE_STALE_AFTER_S if self.found.get(repo) else _REACHABLE_STALE_AFTER_S
        return time.monotonic() > self._tried_at[repo] + wait
