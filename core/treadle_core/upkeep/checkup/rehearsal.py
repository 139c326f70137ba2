"""Runs a loop's first job, in a real tick process, for a loop that is never stored."""

import asyncio
import secrets
from contextlib import closing, suppress
from datetime import UTC, datetime

from treadle_core.config.settings import Settings
from treadle_core.engine.launcher import Launcher
from treadle_core.engine.orders import order_for
from treadle_core.files import remove
from treadle_core.locks import Lock
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop
from treadle_core.loop.moves import over_limit
from treadle_core.loop.outcomes import Failed, Obstructed, OverLimit, Prepared
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Prepare, Running
from treadle_core.origin import Origin
from treadle_core.refusal import Refused
from treadle_core.store.hosts import Hosts
from treadle_core.store.opening import open_database
from treadle_core.tick.folder import JobFolder
from treadle_core.tick.order import Order
from treadle_core.tick.state_file import first_notes

GOAL = "Rehearse the start of a loop"


Rehearsed = Prepared | Obstructed | Failed


def rehearse(spec: Spec, settings: Settings) -> Rehearsed:
    order = order_for(loop := _loop(spec, settings), settings, agent=None)
    # What is wrong with the database has a finding of its own.
    with (
        suppress(Refused),
        closing(open_database(settings.home, settings.env)) as database,
        database.reading() as connection,
    ):
        order = order.but(known_hosts=Hosts(connection).of(loop.scope))
    folder = JobFolder(order.workspace.job(order.loop.jobs))
    folder.path.mkdir(parents=True)
    try:
        return _see_through(order, folder)
    finally:
        # After Ctrl-C the job is still running, and must be gone before its folder is.
        folder.cut()
        with Lock.wait_for(folder.lock):
            remove(order.workspace.path)


def _see_through(order: Order, folder: JobFolder) -> Rehearsed:
    with closing(Launcher(folder.path / "errors.log")) as launcher:
        with Lock.wait_for(folder.lock) as lock:
            bell = asyncio.run(launcher.launch(order, lock))
        with bell, Lock.wait_for(folder.lock):
            result = folder.result()
    if result and isinstance(result.outcome, Rehearsed):
        return result.outcome
    if result and isinstance(result.outcome, OverLimit):
        detail = f"It used {over_limit(result.outcome).detail}. Raise that limit."
        return Failed(cause="check", detail=detail)
    errors = launcher.log.read_text(errors="replace")
    return Failed(cause="internal", detail="The tick process was killed.", output=errors)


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
