"""Finds out which repositories this machine can reach."""

import asyncio
import logging
import time

from treadle_core.engine.engine import Engine
from treadle_core.forges.git_remote import reaching
from treadle_core.text import one_line
from treadle_core.workspace.git import GitError

log = logging.getLogger(__name__)

_AGAIN_AFTER_S = {True: 600, False: 30}
_LONGEST_TRY_S = 30


class RepoReachability:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tried_at: dict[str, float] = {}
        # For each repository: why it cannot be reached, or None.
        self.found: dict[str, str | None] = {}

    def due(self, repos: set[str]) -> list[str]:
        configured = {
            one.repo for one in self._engine.settings.last_good().config.projects.values()
        }
        return [repo for repo in repos | configured if self._is_due(repo)]

    def begin(self, repo: str) -> None:
        self._tried_at[repo] = time.monotonic()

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
        return time.monotonic() > self._tried_at[repo] + _AGAIN_AFTER_S[not self.found.get(repo)]
