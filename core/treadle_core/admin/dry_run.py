"""Runs jobs, in real job processes, for a loop that is never stored."""

import asyncio
import secrets
from contextlib import closing, suppress
from datetime import UTC, datetime
from decimal import Decimal

from treadle_core.app import FORK_SERVER
from treadle_core.config.settings import Settings
from treadle_core.engine.build_job_input import build_job_input
from treadle_core.engine.launcher import Launcher
from treadle_core.errors import Refused
from treadle_core.files import remove
from treadle_core.jobs.folder import JobFolder
from treadle_core.jobs.job_input import AnyAgent, Purpose
from treadle_core.locks import Lock
from treadle_core.loop.budget import Budget, Cost
from treadle_core.loop.events import Finished
from treadle_core.loop.hosts import KnownHosts
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import first_notes
from treadle_core.loop.outcomes import Failed, Interrupted, Obstructed, Outcome, OverLimit, Prepared
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Job, Prepare, Tick
from treadle_core.loop.transitions import over_limit, run
from treadle_core.origin import Origin
from treadle_core.store.connect import open_database
from treadle_core.store.hosts import Hosts
from treadle_core.workspace.layout import Workspace

GOAL = "Try out the start of a loop"
DryRunOutcome = Prepared | Obstructed | Failed


def dry_run(spec: Spec, settings: Settings) -> DryRunOutcome:
    with closing(UnstoredLoop(spec, settings, "fresh")) as unstored:
        outcome = unstored.run(Prepare())
    assert isinstance(outcome, DryRunOutcome)
    return outcome


def try_a_tick(spec: Spec, settings: Settings, agent: AnyAgent, max_cost: Decimal) -> Finished:
    """For a spec with no project. What it spends counts towards the day's limit."""
    with closing(UnstoredLoop(spec, settings, "fresh", agent)) as unstored:
        if not isinstance(prepared := unstored.run(Prepare()), Prepared):
            return Finished(job=1, outcome=prepared)
        unstored.loop = unstored.loop.but(
            budget=Budget(max_ticks=1, max_cost=max_cost),
            baseline=prepared.baseline,
            checkpoint=prepared.baseline.start,
        )
        return Finished(job=2, outcome=unstored.run(Tick()), cost=unstored.cost)


class UnstoredLoop:
    def __init__(
        self, spec: Spec, settings: Settings, purpose: Purpose, agent: AnyAgent | None = None
    ) -> None:
        self.loop = _loop(spec, settings, purpose)
        self.known_hosts = KnownHosts()
        self._input = build_job_input(self.loop, settings, agent).but(purpose=purpose)
        self.workspace = self._input.workspace
        _delete(self.workspace)
        self._launcher = Launcher(self.workspace.path / "errors.log", FORK_SERVER)
        # What is wrong with the database is for others to report.
        with (
            suppress(Refused),
            closing(open_database(settings.home, settings.env)) as database,
            database.reading() as connection,
        ):
            self.known_hosts = Hosts(connection).of(self.loop.scope)

    def run(self, job: Job) -> Outcome:
        self.loop = loop = run(self.loop, job)
        (folder := self._folder).path.mkdir(parents=True)
        with Lock.wait_for(folder.lock) as lock:
            job_input = self._input.but(loop=loop, known_hosts=self.known_hosts)
            link = asyncio.run(self._launcher.launch(lambda: job_input, job_input.policy.env, lock))
        with link, Lock.wait_for(folder.lock):
            result = folder.result()
        if result and isinstance(result.outcome, OverLimit):
            detail = f"It used {over_limit(result.outcome).detail}. Raise that limit."
            return Failed(cause="check", detail=detail)
        if result and not isinstance(result.outcome, Interrupted):
            return result.outcome
        errors = self._launcher.log.read_text(errors="replace")
        return Failed(cause="internal", detail="The job process was killed.", output=errors)

    @property
    def cost(self) -> Cost | None:
        """Of the last job."""
        return self._folder.last_entry().cost

    def cut(self) -> None:
        self._folder.cut()

    def close(self) -> None:
        self._launcher.close()
        _delete(self.workspace)

    @property
    def _folder(self) -> JobFolder:
        return JobFolder(self.workspace.job(self.loop.jobs))


def _delete(workspace: Workspace) -> None:
    """After Ctrl-C or a crash a job is still running, and must be gone before its folder is."""
    for lock in workspace.path.glob("jobs/*/lock"):
        JobFolder(lock.parent).cut()
        Lock.wait_for(lock).release()
    remove(workspace.path)


def _loop(spec: Spec, settings: Settings, purpose: Purpose) -> Loop:
    """One at a time is for a spare checkout, and takes the place of any that a crash has left."""
    now = datetime.now(UTC)
    return Loop(
        id="spare_" if purpose == "spare" else f"doctor_{secrets.token_hex(4)}",
        origin=Origin(user="doctor"),
        spec=spec,
        budget=Budget(max_ticks=1, max_cost=settings.config.defaults.max_cost),
        notes=first_notes(spec.goal),
        created_at=now,
        since=now,
    )
