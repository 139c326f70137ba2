"""Keeps the workspace in a private file between runs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from treadle_core.files import private_file
from .message import SlackMessage
from .workspace import Channel, SlackWorkspace

log = logging.getLogger(__name__)


class Saved(BaseModel):
    channels: list[Channel]
    messages: list[SlackMessage]


class StateFile:
    def __init__(self, path: Path, workspace: SlackWorkspace) -> None:
        self._path = path
        self._workspace = workspace
        self._closing = False

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        self._load()
        saver = asyncio.create_task(self._save_changes())
        try:
            yield
        finally:
            self._closing = True
            self._workspace.changes.announce()
            await saver

    def _load(self) -> None:
        try:
            saved = Saved.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return
        except ValidationError:
            aside = self._path.replace(self._path.with_name(f"{self._path.name}.damaged"))
            log.warning("The local Slack starts empty: its messages are unreadable. See %s", aside)
            return
        self._workspace.restore(saved.channels, saved.messages)

    async def _save_changes(self) -> None:
        while True:
            count, last = self._workspace.changes.count, self._closing
            try:
                await asyncio.to_thread(self._write, self._snapshot())
            except (OSError, ValueError) as error:
                log.warning("The local Slack could not save %s: %s", self._path, error)
            if last:
                return
            await self._workspace.changes.after(count)

    def _snapshot(self) -> Saved:
        lasting = [message for message in self._workspace.everything() if not message.only_for]
        return Saved(channels=list(self._workspace.channels.values()), messages=lasting)

    def _write(self, saved: Saved) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with private_file(self._path) as file:
            file.write(saved.model_dump_json(exclude_defaults=True).encode())
