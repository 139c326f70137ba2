"""Where a feature meets the engine and the store. Only one with queries or tasks needs this."""

from collections.abc import Callable, Collection, Coroutine, Sequence
from typing import TYPE_CHECKING

from treadle_core.config.settings import Settings
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Hold
from treadle_core.store.reader import Active, Reader
from treadle_core.store.writer import StoreHooks, Writer

if TYPE_CHECKING:
    from treadle_core.jobs.job_input import JobInput

LeaderTask = Callable[[], Coroutine[None, None, None]]


class Service(StoreHooks):
    def hold(self, store: Writer, row: Active) -> Hold | None:
        """Why a queued job that spends must wait."""
        return None

    def has_room(self, store: Writer, row: Active, running: Sequence[Active]) -> bool:
        """Whether a queued job may run beside these."""
        return True

    def add_to_input(self, store: Reader, job_input: "JobInput", settings: Settings) -> "JobInput":
        return job_input

    async def before_job(self, loop: Loop) -> None:
        """On the machine that runs it."""

    async def during_job(self, loop: Loop, folder: JobFolder) -> None:
        """It is cancelled when the job ends."""

    def before_result(self, store: Writer, loop_id: str) -> None:
        """In the transaction that takes in a job's result."""

    def background(self, only: Collection[str] | None) -> dict[str, LeaderTask]:
        """What runs wherever these loops, or all, are driven. Among workers, one leads each."""
        return {}
