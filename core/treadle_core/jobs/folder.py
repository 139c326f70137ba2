"""The files through which a job process and its driver talk. No agent can reach them.

Whoever holds `lock` is running the job. `started` says that someone once began it, and so that it
must not be begun again. `result.json` appears whole or not at all.
"""

import os
import signal
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import psutil
from pydantic import Field, ValidationError

from treadle_core.files import Inside, write_whole
from treadle_core.frozen import Frozen
from treadle_core.loop.budget import Cost
from treadle_core.loop.events import Finished
from treadle_core.loop.notes import Message
from treadle_core.loop.states import Progress, Stage
from treadle_core.text import one_line
from .lease import has_run_out

ACTIVITY_CHARACTERS = 200
_TAIL_BYTES = 16_384


class Started(Frozen):
    pid: int
    # Process ids are reused, and a start time tells this process from a later one.
    born: float
    tag: str = Field(alias="mark")


class JournalEntry(Frozen):
    """One line of the journal. The last whole one says how far the job has come."""

    stage: Stage = "starting"
    agent_began: bool = False
    cost: Cost | None = None
    requests: int = 0
    in_flight: Decimal = Decimal(0)


@dataclass(frozen=True)
class JobFolder:
    path: Path

    lock = Inside("lock")
    lease = Inside("lease")

    @property
    def has_lost_its_lease(self) -> bool:
        if not self.lease.exists():
            return False
        with self.lease.open("rb") as file:
            return has_run_out(file.fileno())

    def acknowledge(self, requests: int) -> None:
        """Say that the store knows of this many requests."""
        write_whole(self.path / "acknowledged", str(requests))

    @property
    def acknowledged(self) -> int:
        file = self.path / "acknowledged"
        return int(file.read_text()) if file.exists() else 0

    def log(self, stage: Stage) -> Path:
        return self.path / f"{stage}.log"

    def mark_started(self, tag: str) -> None:
        started = Started(pid=os.getpid(), born=_age_stamp(psutil.Process()), tag=tag)
        self.publish("started", started)

    def started(self) -> Started | None:
        file = self.path / "started"
        return Started.model_validate_json(file.read_bytes()) if file.exists() else None

    def write_result(self, result: Finished) -> None:
        self.publish("result.json", result)

    @property
    def has_result(self) -> bool:
        return (self.path / "result.json").exists()

    def result(self) -> Finished | None:
        file = self.path / "result.json"
        return Finished.model_validate_json(file.read_bytes()) if self.has_result else None

    def append(self, entry: JournalEntry, *, durably: bool = False) -> None:
        with (self.path / "journal").open("a") as journal:
            journal.write(f"\n{entry.model_dump_json()}")
            if durably:
                journal.flush()
                os.fsync(journal.fileno())

    def last_entry(self) -> JournalEntry:
        for line in reversed(_last_lines(self.path / "journal")):
            with suppress(ValidationError):
                return JournalEntry.model_validate_json(line)
        return JournalEntry()

    def progress(self) -> Progress:
        entry = self.last_entry()
        printed = _last_lines(self.log("agent")) if entry.stage == "agent" else []
        return Progress(
            stage=entry.stage,
            activity=one_line(printed[-1], ACTIVITY_CHARACTERS) if printed else "",
            spent=entry.cost.usd if entry.cost else None if entry.agent_began else Decimal(0),
            requests=entry.requests,
            in_flight=entry.in_flight,
        )

    def set_inbox(self, messages: Collection[Message], *, is_whole: bool) -> None:
        """One file a message, so that two writers cannot undo each other's newer ones."""
        inbox = self.path / "inbox"
        inbox.mkdir(parents=True, exist_ok=True)
        wanted = {f"{message.number}.json": message for message in messages}
        files = inbox.glob("*.json") if is_whole else (inbox / name for name in wanted)
        present = {file.name for file in files if file.exists()}
        for name in wanted.keys() - present:
            self.publish(f"inbox/{name}", wanted[name], durably=False)
        for name in present - wanted.keys():
            (inbox / name).unlink(missing_ok=True)

    def inbox(self) -> list[Message]:
        found = []
        for file in self.path.glob("inbox/*.json"):
            with suppress(FileNotFoundError):
                found.append(Message.model_validate_json(file.read_bytes()))
        return sorted(found, key=lambda message: (message.sent_at, message.number))

    @property
    def is_cut(self) -> bool:
        return (self.path / "cut").exists()

    def cut(self) -> None:
        """Tell the job to end. The file reaches one that has not started yet."""
        with suppress(OSError):
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / "cut").touch()
        if started := self.started():
            with suppress(psutil.Error):
                process = psutil.Process(started.pid)
                if abs(_age_stamp(process) - started.born) < 0.005:
                    process.send_signal(signal.SIGTERM)

    def publish(self, name: str, value: Frozen, *, durably: bool = True) -> None:
        write_whole(self.path / name, value.model_dump_json(), durably=durably)


def _age_stamp(process: psutil.Process) -> float:
    """Counted from boot, so that setting the clock does not change it."""
    return process.create_time() - psutil.boot_time()


def _last_lines(path: Path) -> list[str]:
    if not path.exists():
        return []
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return [line for line in file.read().decode(errors="replace").split("\n") if line.strip()]
