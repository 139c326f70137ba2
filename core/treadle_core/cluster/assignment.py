"""One job on a worker: fetch what it needs, drive it as anywhere, and send back what it made."""

import asyncio
import logging
from collections.abc import Callable, Sized
from dataclasses import replace
from pathlib import Path

from treadle_core.engine.launcher import Launcher
from treadle_core.engine.run_or_recover_job import JobDriver
from treadle_core.files import remove, write_whole
from treadle_core.forges.git_remote import reaching
from treadle_core.jobs.folder import JobFolder
from treadle_core.logs import current_loop, log_retry
from treadle_core.loop.events import Finished
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.outcomes import Failed, HandedOver, Interrupted, Ticked
from treadle_core.origin import act_for
from treadle_core.store.reader import Active
from treadle_core.store.writer import Writer
from treadle_core.workspace.git import GitError
from .engine import ClusterEngine
from .worker_registry import WorkerRegistry
from .workspace_sync import IGNORED_FILES

log = logging.getLogger(__name__)

_RETRY_AFTER_S = 1


class Assignment:
    def __init__(self, engine: ClusterEngine, worker: str, loop: Loop) -> None:
        self._engine = engine
        self._worker = worker
        self._workspace = engine.workspace(loop.id)
        self.loop = loop
        self.folder = JobFolder(self._workspace.job(loop.jobs))
        # The reason and the mail of which its process has been told.
        self._told: tuple[str | None, str] | None = None

    async def carry_out(
        self, launcher: Launcher, peers: Sized, then: Callable[[Writer], None]
    ) -> None:
        """Until its result is in the store, where `then` shares the transaction."""
        current_loop.set(self.loop.id)
        act_for(self.loop.origin)
        while True:
            try:
                if (finished := await asyncio.to_thread(self._fetch)) is None:
                    finished = await JobDriver(self._engine, launcher, self.loop, peers).result()
                finished = await asyncio.to_thread(self._send, finished)
                return await asyncio.to_thread(self._record, finished, then)
            except Exception as error:
                # The job's result stays on disk, so the next attempt loses nothing.
                log_retry(log, "Cannot go on for now", error)
                await asyncio.sleep(_RETRY_AFTER_S)

    def pass_on_news(self, row: Active) -> None:
        """Attachments come first, so that no message names a file that is not there."""
        if (news := (row.reason, row.mail)) == self._told:
            return
        loop = self._engine.find(self.loop.id)
        if loop.jobs == self.loop.jobs:
            if any(message.files for message in loop.unread):
                self._engine.sync.fetch_files(root_id(loop.id), "attachments/")
            self._engine.signal(loop)
        self._told = news

    def _fetch(self) -> Finished | None:
        """Returns the job's result if the loop is not brought to this machine."""
        if self.folder.started():
            return None
        if not self._last_job.exists() or self._last_job.read_text() != str(self.loop.jobs - 1):
            # Whatever is in the checkout is from before the loop went elsewhere.
            remove(self._workspace.records)
        git = reaching(self._engine.git).until(lambda: self.folder.is_cut)
        sync = replace(self._engine.sync, git=git)
        try:
            for loop in self._needed():
                sync.fetch_commits(loop)
                sync.fetch_files(root_id(loop.id), "attachments/")
            if self.loop.ignored:
                sync.fetch_files(self.loop.id, IGNORED_FILES)
        except GitError as error:
            if self.folder.is_cut:
                return Finished(job=self.loop.jobs, outcome=Interrupted())
            detail = (
                f"The worker {self._worker} could not fetch the repository and the checkpoints."
            )
            failed = Failed(cause="repository", detail=detail, output=str(error))
            return Finished(job=self.loop.jobs, outcome=failed)
        return None

    def _needed(self) -> list[Loop]:
        """The loop, and until it has begun, the one that it starts from."""
        loop = self.loop
        source = loop.fork_point.loop if loop.fork_point else loop.parent
        return [loop, self._engine.find(source)] if source and loop.baseline is None else [loop]

    def _send(self, finished: Finished) -> Finished:
        """Before the result is recorded, so that the store never names a commit that it lacks."""
        loop, sync, outcome = self.loop, self._engine.sync, finished.outcome
        handed_over = outcome.delivery.files if isinstance(outcome, HandedOver) else ()
        try:
            if commits := [one.commit for one in outcome.checkpoints if one]:
                if loop.fork_point and not loop.baseline:
                    commits.append(loop.fork_point.at.checkpoint.commit)
                sync.send_commits(loop, commits)
            sync.send_files(loop.id, [self.folder.log("agent"), *map(Path, handed_over)])
            if finished.outputs:
                outputs = (self._workspace.attachments / name for name in finished.outputs.files)
                sync.send_files(root_id(loop.id), outputs)
            if isinstance(outcome, Ticked) and outcome.ignored:
                sync.replace_ignored_files(loop.id)
        except GitError as error:
            detail = f"The job's work could not be stored, and is left out. {error}"
            return finished.but(outcome=Failed(cause="internal", detail=detail))
        return finished

    def _record(self, finished: Finished, then: Callable[[Writer], None]) -> None:
        write_whole(self._last_job, str(finished.job))
        with self._engine.writing() as store:
            if WorkerRegistry(store).running_on(self._worker).get(self.loop.id) == finished.job:
                self._engine.record(store, self.loop.id, finished)
                then(store)
                log.info("Job %d %s", finished.job, finished.outcome.kind)
            else:
                remove(self._last_job)

    @property
    def _last_job(self) -> Path:
        return self._workspace.path / "last-job"
