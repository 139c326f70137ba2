"""Runs a loop's first job, in a real job process, for a loop that is never stored."""

import asyncio
import secrets
from contextlib import closing, suppress
from datetime import UTC, datetime

from treadle_core import fork_server
from treadle_core.config.settings import Settings
from treadle_core.engine.build_job_input import build_job_input
from treadle_core.engine.launcher import Launcher
from treadle_core.errors import Refused
from treadle_core.files import remove
from treadle_core.jobs.folder import JobFolder
from treadle_core.jobs.job_input import JobInput
from treadle_core.jobs.state_file import first_notes
from treadle_core.locks import Lock
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed, Obstructed, OverLimit, Prepared
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Prepare, Running
from treadle_core.loop.transitions import over_limit
from treadle_core.origin import Origin
from treadle_core.store.connect import open_database
from treadle_core.store.hosts import Hosts

GOAL = "Try out the start of a loop"
DryRunOutcome = Prepared | Obstructed | Failed


def dry_run(spec: Spec, settings: Settings) -> DryRunOutcome:
    loop = _loop(spec, settings)
    job_input = build_job_input(loop, settings, agent=None)
    # What is wrong with the database has a finding of its own.
    with (
        suppress(Refused),
        closing(open_database(settings.home, settings.env)) as database,
        database.reading() as connection,
    ):
        job_input = job_input.but(known_hosts=Hosts(connection).of(loop.scope))
    folder = JobFolder(job_input.workspace.job(loop.jobs))
    folder.path.mkdir(parents=True)
    try:
        return _run_job(job_input, folder)
    finally:
        # After Ctrl-C the job is still running, and must be gone before its folder is.
        folder.cut()
        with Lock.wait_for(folder.lock):
            remove(job_input.workspace.path)


def _run_job(job_input: JobInput, folder: JobFolder) -> DryRunOutcome:
    with closing(Launcher(folder.path / "errors.log", fork_server)) as launcher:
        with Lock.wait_for(folder.lock) as lock:
            link = asyncio.run(launcher.launch(job_input, lock))
        with link, Lock.wait_for(folder.lock):
            result = folder.result()
    if result and isinstance(result.outcome, DryRunOutcome):
        return result.outcome
    if result and isinstance(result.outcome, OverLimit):
        detail = f"It used {over_limit(result.outcome).detail}. Raise that limit."
        return Failed(cause="check", detail=detail)
    errors = launcher.log.read_text(errors="replace")
    return Failed(cause="internal", detail="The job process was killed.", output=errors)


def _loop(spec: Spec, settings: Settings) -> Loop:
    now = datetime.now(UTC)
    return Loop(
        id=f"doctor_{secrets.token_hex(4)}",
        origin=Origin(user="doctor"),
        spec=spec,
        budget=Budget(max_ticks=1, max_cost=settings.config.defaults.max_cost),
        notes=first_notes(spec.goal),
        created_at=now,
        since=now,
        state=Running(job=Prepare()),
        jobs=1,
    )
