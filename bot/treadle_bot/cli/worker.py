"""`treadle worker` and `treadle migrate`, which are for a shared database."""

import asyncio
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from pydantic import JsonValue

from treadle_bot.commands.grammar import Command
from treadle_bot.views.parts import View, marked_up
from treadle_core.admin.upkeep import Upkeep
from treadle_core.app import open_engine
from treadle_core.cluster.engine import ClusterEngine
from treadle_core.cluster.worker_registry import WorkerRegistry
from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.store.connect import URL
from treadle_core.text import named
from treadle_core.units import count
from .screen import Screen
from .startup import log_as_json

if TYPE_CHECKING:
    from treadle_core.cluster.worker import Worker

# Each job may be cloning or sending at once, and none of that needs a core.
_THREADS = 64


def run_worker(command: Command, screen: Screen) -> int:
    engine = _shared_engine("worker", "With SQLite, `treadle serve` runs the loops itself.")
    if "drain" in command.options:
        return _drain(engine, command.text, screen)
    if command.text:
        raise Refused("A worker names itself. To drain one, use `worker NAME --drain`.")
    from treadle_core.cluster.worker import Worker

    log_as_json(engine)
    asyncio.run(_work(Worker(engine), Upkeep(engine)))
    return 0


def migrate(_command: Command, screen: Screen) -> int:
    engine = _shared_engine("migrate", "It names the empty database to move into.")
    from treadle_core.admin.migrate_to_postgres import migrate_to_postgres

    moved = migrate_to_postgres(engine)
    lines = [
        f"Moved {count(moved.loops, 'loop')} into {engine.store.database.name}.",
        "The SQLite file is kept as treadle.moved.db.",
        f"Keep {URL} set, and start `treadle serve` and `treadle worker`.",
    ]
    if moved.without_checkpoints:
        lines.append(
            f"No commits of {', '.join(moved.without_checkpoints)}: the workspace is gone."
        )
    if engine.is_halted:
        lines.append("Treadle is still halted. `treadle unhalt` lets the loops go on.")
    data: JsonValue = {
        "loops": moved.loops,
        "rows": moved.rows,
        "without_vault": [*moved.without_checkpoints],
    }
    screen.result(View("The move", tuple(map(marked_up, lines))), data)
    return 0


def _shared_engine(verb: str, why: str) -> ClusterEngine:
    if URL not in Settings.read(os.environ).env:
        raise Refused(f"`treadle {verb}` needs {URL} to point at Postgres. {why}")
    engine = open_engine(os.environ)
    assert isinstance(engine, ClusterEngine)
    return engine


async def _work(worker: "Worker", upkeep: Upkeep) -> None:
    events = asyncio.get_running_loop()
    events.set_default_executor(ThreadPoolExecutor(_THREADS))

    def drain() -> None:
        print("Draining. A second signal leaves at once, and cuts its ticks off.", flush=True)
        worker.drain()
        for number in (signal.SIGINT, signal.SIGTERM):
            events.add_signal_handler(number, os._exit, 128 + number)

    for number in (signal.SIGINT, signal.SIGTERM):
        events.add_signal_handler(number, drain)
    task = asyncio.create_task(upkeep.run())
    ready = f"Worker {worker.name} is at work. Ctrl-C drains it."
    await worker.run(lambda: print(ready, flush=True))
    task.cancel()
    print(f"Worker {worker.name} has drained.", flush=True)


def _drain(engine: ClusterEngine, typed: str, screen: Screen) -> int:
    own = engine.home.worker_name.read_text().strip() if engine.home.worker_name.exists() else None
    if not (typed or own):
        raise Refused(
            "This home has no worker. Name one from `treadle doctor`: `worker NAME --drain`."
        )
    name = named(typed or own or "", [member.name for member in engine.workers()], "worker")
    with engine.store.write() as store:
        WorkerRegistry(store).drain(name)
    screen.remark(f"Waiting for {name} to finish its jobs. Ctrl-C only stops the waiting.")
    while any(member.name == name and not member.has_expired for member in engine.workers()):
        time.sleep(0.2)
    screen.remark(f"{name} has left.")
    return 0
