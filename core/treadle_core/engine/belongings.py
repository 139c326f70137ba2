"""A loop's files as a front end needs them, on whichever machine it runs."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from treadle_core.engine.luggage import IGNORED_FILES, Luggage
from treadle_core.engine.request import Attachment
from treadle_core.files import write_whole
from treadle_core.loop.model import Loop
from treadle_core.loop.race.field import root_id
from treadle_core.masking import Masker
from treadle_core.refusal import Refused
from treadle_core.tick.folder import JobFolder
from treadle_core.workspace.git import GitError
from treadle_core.workspace.handover import export
from treadle_core.workspace.places import Workspace


class Belongings:
    def __init__(self, luggage: Luggage, mask: Masker) -> None:
        self._luggage = luggage
        self._mask = mask

    def attach(self, loop_id: str, attachments: Sequence[Attachment]) -> tuple[str, ...]:
        """Returns their names in the loop's folder. Attaching a file twice changes nothing."""
        folder = self._workspace(loop_id).attachments
        files = {folder / _name_of(attachment): attachment.content for attachment in attachments}
        for path, content in files.items():
            write_whole(path, content)
        if files:
            self._luggage.send_files(root_id(loop_id), files)
        return tuple(path.name for path in files)

    def delivered(self, loop: Loop) -> tuple[Path, ...]:
        """The files that were handed over, which another home may have made."""
        self._luggage.fetch_files(loop.id, "handover/")
        made = loop.delivery.files if loop.delivery else ()
        return tuple(self._here(loop, path) for path in made)

    def at_hand(self, loop: Loop) -> Loop:
        """With its bundle or folder on this machine, if that can be had."""
        delivery = loop.delivery
        if loop.ignored and self._luggage.database.is_shared:
            self._luggage.fetch_files(loop.ignored.loop, IGNORED_FILES)
            place = self._workspace(loop.ignored.loop).ignored_files
            loop = loop.but(ignored=loop.ignored.but(place=str(place)))
        if not (self._luggage.database.is_shared and delivery and delivery.place):
            return loop
        place = self._here(loop, delivery.place)
        self._luggage.fetch_files(loop.id, "handover/")
        if not place.exists():
            try:
                self._luggage.fetch_commits(loop)
                assert loop.baseline
                vault, base = self._luggage.vault_of(loop), loop.baseline.start.commit
                export(vault, self._workspace(loop.id), loop, delivery.commit, [base])
            except GitError:
                return loop
        return loop.but(delivery=delivery.but(place=str(place)))

    def diff(self, loop: Loop) -> str:
        if loop.baseline is None or loop.checkpoint is None:
            return ""
        span = (loop.baseline.start.commit, loop.checkpoint.commit)
        try:
            self._luggage.fetch_commits(loop)
            return self._mask(self._luggage.vault_of(loop).diff(*span))
        except GitError as error:
            raise Refused(f"The commits of loop {loop.id} cannot be read here: {error}") from None

    def agent_logs(self, loop: Loop) -> dict[int, Path]:
        """By the number of the job, for those that have one."""
        self._luggage.fetch_files(loop.id, "jobs/")
        folders = {job: self._workspace(loop.id).job(job) for job in range(1, loop.jobs + 1)}
        logs = {job: JobFolder(folder).log("agent") for job, folder in folders.items()}
        return {job: log for job, log in logs.items() if log.exists()}

    def _here(self, loop: Loop, handed_over: str) -> Path:
        return self._workspace(loop.id).handover / handed_over.partition(f"/{loop.id}/handover/")[2]

    def _workspace(self, loop_id: str) -> Workspace:
        return Workspace.at(self._luggage.home, loop_id)


def _name_of(attachment: Attachment) -> str:
    digest = hashlib.sha256(attachment.content).hexdigest()[:8]
    return f"{digest}-{re.sub(r'[^A-Za-z0-9._-]', '_', attachment.name)[-80:]}"
