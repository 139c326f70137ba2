"""Keeps a checkout ready, and its check known, for each project that has been used lately."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.config.values import is_git_url
from treadle_core.disk_space import is_nearly_full
from treadle_core.engine.engine import Engine
from treadle_core.engine.plan import plan
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Prepare
from treadle_core.store.reader import HAD_WORK, newest_loops
from treadle_core.store.tables import loops
from treadle_core.workspace.git import GitError
from treadle_core.workspace.project_cache import KEPT_FOR_S, ProjectCache
from treadle_core.workspace.source_repo import Source
from .dry_run import GOAL, UnstoredLoop

log = logging.getLogger(__name__)

_LATELY = timedelta(days=3)
_ASK_A_REMOTE_EVERY_S = 300
_LOOK_FOR_A_HALT_EVERY_S = 0.5
_DEFAULT_BRANCHES = ("refs/heads/main", "refs/heads/master")


class SpareCheckouts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        # For each project: how things stood at the last try, which is not repeated.
        self._tried: dict[str, object] = {}

    async def renew(self) -> None:
        """For those projects whose spare checkout has been taken, or is out of date."""
        settings = self._engine.settings.last_good()
        for name, project in settings.config.projects.items():
            with suppress(Refused, GitError):
                if spec := await asyncio.to_thread(self._due, name, project, settings):
                    await self._prepare(spec, settings)

    def _due(self, name: str, project: ProjectConfig, settings: Settings) -> Spec | None:
        """Not for one that limits its running loops, since its tests may not bear company."""
        last = None if project.max_running else self._last_loop(name)
        if not (last and last.baseline and last.spec.repo == project.repo):
            return None
        is_used_here = ProjectCache.of(settings.home, last.spec.project).path.exists()
        if not (is_used_here and (base := self._base(project, last))):
            return None
        standing = (last.id, base, settings.config, time.time() // (KEPT_FOR_S / 24))
        if self._tried.get(name) == standing or self._must_wait:
            return None
        self._tried[name] = standing
        check = None if project.check or last.spec.is_drafted else last.spec.check
        return plan(Request(goal=GOAL, project=name, check=check), settings, None)[0]

    def _last_loop(self, project: str) -> Loop | None:
        since = (self._engine.store.clock() - _LATELY).timestamp()
        is_lately = (loops.c.project == project, loops.c.created_at > since)
        with self._engine.store.read() as store:
            found = newest_loops(
                store.connection, *is_lately, HAD_WORK, loops.c.parent.is_(None), limit=1
            )
        return found[0] if found else None

    def _base(self, project: ProjectConfig, last: Loop) -> str | None:
        """None for code that nobody has asked to run, such as a branch that is only checked out."""
        if is_git_url(project.repo):
            return f"as of {math.floor(time.time() / _ASK_A_REMOTE_EVERY_S)}"
        git = self._engine.git
        base = Source(Path(project.repo), git).resolve(project.base)
        if project.base or base == last.spec.base:
            return base
        branch = git.inside(project.repo).maybe("symbolic-ref", "HEAD")
        return base if branch in _DEFAULT_BRANCHES else None

    @property
    def _must_wait(self) -> bool:
        return self._engine.is_halted or is_nearly_full(self._engine.home.path, margin=8)

    async def _prepare(self, spec: Spec, settings: Settings) -> None:
        unstored = await asyncio.to_thread(UnstoredLoop, spec, settings, "spare")
        job = asyncio.create_task(asyncio.to_thread(unstored.run, Prepare()))
        try:
            while not (job.done() or await asyncio.to_thread(lambda: self._must_wait)):
                await asyncio.wait([job], timeout=_LOOK_FOR_A_HALT_EVERY_S)
        finally:
            while not job.done():
                unstored.cut()
                await asyncio.wait([job], timeout=_LOOK_FOR_A_HALT_EVERY_S)
            await asyncio.to_thread(unstored.close)
        log.info("Getting %s ready: %s", spec.repo, job.result().kind)
