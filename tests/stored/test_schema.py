"""Pins what is stored. A line may be added to schema.txt, but none changed without a migration."""

import re
import tarfile
from pathlib import Path

import pytest

from tests.harness.world import CHECK
from tests.stored.schema import describe
from treadle_core.engine.worker_info import WorkerProfile
from treadle_core.features.children.state import ChildRequest
from treadle_core.features.learning.lessons import Lesson, LessonEvent
from treadle_core.features.routines.records import ChannelNotice, RoutineRun, RoutineState
from treadle_core.jobs.folder import JobFolder, JournalEntry, Started
from treadle_core.loop.events import Event, Finished
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Message
from treadle_core.loop.states import Hold
from treadle_core.store.outbox import Card, Post

HERE = Path(__file__).parent
DOCUMENTS = {
    "loop": Loop,
    "event": Event,
    "hold": Hold,
    "card": Card,
    "post": Post,
    "lesson": Lesson,
    "lesson_event": LessonEvent,
    "routine": RoutineState,
    "run": RoutineRun,
    "bulletin": ChannelNotice,
    "worker": WorkerProfile,
    "jobs/started": Started,
    "jobs/journal": JournalEntry,
    "jobs/inbox": Message,
    "jobs/child": ChildRequest,
    "jobs/result": Finished,
}


def test_every_stored_key_is_as_it_was():
    assert describe(DOCUMENTS) == (HERE / "schema.txt").read_text().splitlines()


def test_the_job_folders_of_the_first_release_are_read_whole(tmp_path):
    with tarfile.open(HERE / "format-0004.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folders = [JobFolder(path) for path in tmp_path.glob("treadle/workspaces/*/jobs/*")]
    results = [folder.result() for folder in folders if folder.has_result]

    assert all(folder.started().tag for folder in folders)
    assert {"agent", "check"} <= {folder.last_entry().stage for folder in folders}
    assert {"prepared", "ticked", "proved", "reviewed", "weighed", "handed_over"} <= {
        result.outcome.kind for result in results
    }


@pytest.mark.on("sqlite")
async def test_files_and_locks_keep_their_names(world, chat):
    world.project(check=CHECK)
    world.agent("echo hello; signal working; await told; fix")
    loop = await chat.start("fix it")
    await world.signalled("working")
    await world.cli("say", loop.id, "hurry")
    locks = {re.sub(loop.id, "ID", path.name) for path in (world.home / "locks").iterdir()}
    world.release("told")
    await world.at_rest(loop)

    workspace = world.home / "workspaces" / loop.id
    tick = {str(path.relative_to(workspace / "jobs/2")) for path in workspace.glob("jobs/2/**/*")}
    assert locks == {"ID", "server", "crew", "upkeep", "courier-T0LOCAL"}
    assert tick >= {"lock", "started", "journal", "inbox/1.json", "agent.log", "result.json"}
    assert {path.name for path in workspace.iterdir()} >= {
        *("vault.git", "work", "home", "records", "desk", "attachments")
    }
