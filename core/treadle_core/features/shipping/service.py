"""Gives the jobs that ship their forge, and keeps the poller of pull requests running."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from treadle_core.config.settings import Settings
from treadle_core.engine.engine import Engine
from treadle_core.engine.hooks import LeaderTask, Service
from treadle_core.forges.target import forge_of
from treadle_core.store.reader import Reader
from .pr_poller import PullRequestPoller
from .state import MergeUpstream, Ship, ShippingSpec

if TYPE_CHECKING:
    from treadle_core.jobs.job_input import JobInput


class ShippingService(Service):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add_to_input(self, store: Reader, job_input: "JobInput", settings: Settings) -> "JobInput":
        loop, spec = job_input.loop, job_input.loop.spec[ShippingSpec]
        target, is_starting = spec.target or spec.start, loop.baseline is None
        talks = is_starting or isinstance(loop.next_job, Ship | MergeUpstream)
        is_needed = target and target.repository and talks
        return job_input.but(forge=forge_of(settings)) if is_needed else job_input

    def background(self, only: Collection[str] | None) -> dict[str, LeaderTask]:
        return {"follower": lambda: PullRequestPoller(self._engine, only).run()}
