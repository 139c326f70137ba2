"""Moves a SQLite installation into Postgres."""

from contextlib import closing
from typing import NamedTuple

from sqlalchemy import Connection, Table, func, insert, select, text

from treadle_core.cluster.engine import ClusterEngine
from treadle_core.errors import Refused
from treadle_core.features.learning.search_index import Fts5Index, IndexedTable, PostgresIndex
from treadle_core.locks import is_held
from treadle_core.loop.model import Loop, root_id
from treadle_core.store import tables
from treadle_core.store.postgres import Postgres
from treadle_core.store.reader import Reader
from treadle_core.store.sqlite import SQLite
from treadle_core.workspace.git import GitError

_BATCH = 1_000
_KEPT_AS = ".moved.db"
_INDEXED: tuple[IndexedTable, ...] = ("memories", "lessons")
# These are of the new installation, which may have workers already.
_NOT_MOVED = (tables.workers, tables.leads, tables.lost_jobs, tables.blobs)


class Moved(NamedTuple):
    loops: int
    rows: int
    # Loops that made commits in a checkpoint repo that is gone.
    without_checkpoints: tuple[str, ...]


def migrate_to_postgres(engine: ClusterEngine) -> Moved:
    """Files first and rows last, so a move that fails can simply be run again."""
    home, target = engine.home, engine.store.database
    assert isinstance(target, Postgres)
    if not home.database.exists():
        if home.database.with_suffix(_KEPT_AS).exists():
            raise Refused(f"The SQLite database in {home.path} has been moved already.")
        raise Refused(f"{home.path} has no SQLite database to move. Is TREADLE_HOME right?")
    if is_held(engine.server_lock):
        raise Refused("A server is still using the SQLite database. Run `halt` there, and end it.")
    with target.reading() as connection:
        _require_empty(connection)
    # As its writer, so that nothing can change there meanwhile.
    with closing(SQLite(home.database)) as old, old.writing() as source:
        store = Reader(source)
        if running := [row.id for row in store.active() if row.state == "running"]:
            raise Refused(
                f"Loop {running[0]} has a job under way. Run `treadle halt` without "
                "TREADLE_DATABASE_URL, then this again."
            )
        loops = store.all_loops()
        missing = tuple(loop.id for loop in loops if not _send_files(engine, store, loop))
        with target.writing_at_length() as connection:
            _require_empty(connection)
            rows = sum(_copy(table, source, connection) for table in _moved_tables())
            for indexed in _INDEXED:
                for entry in Fts5Index(source, indexed).entries():
                    PostgresIndex(connection, indexed).put(*entry)
    home.database.rename(home.database.with_suffix(_KEPT_AS))
    return Moved(sum(loop.id == root_id(loop.id) for loop in loops), rows, missing)


def _moved_tables() -> list[Table]:
    return [table for table in tables.metadata.sorted_tables if table not in _NOT_MOVED]


def _require_empty(connection: Connection) -> None:
    for table in _moved_tables():
        if connection.scalar(select(func.count()).select_from(table)):
            raise Refused(
                f"The Postgres database has {table.name} already. Move into an empty one."
            )


def _send_files(engine: ClusterEngine, store: Reader, loop: Loop) -> bool:
    """False if it has commits, and they are gone."""
    workspace = engine.workspace(loop.id)
    files = (*workspace.path.glob("attachments/*"), *workspace.path.glob("jobs/*/agent.log"))
    # The home may have been restored under another path.
    handed_over = engine.files.delivered(loop) if loop.delivery else ()
    engine.sync.send_files(loop.id, [*files, *handed_over])
    if loop.baseline is None or loop.checkpoint is None:
        return True
    if not workspace.checkpoints.exists():
        return False
    named = [
        one.commit for job in store.jobs(loop.id) for one in job.finished.outcome.checkpoints if one
    ]
    fork_point = [loop.fork_point.at.checkpoint.commit] if loop.fork_point else []
    try:
        engine.sync.send_commits(loop, [loop.commit, *fork_point, *reversed(named)])
    except GitError as error:
        raise Refused(f"The commits of loop {loop.id} could not be moved: {error}") from None
    return True


def _copy(table: Table, source: Connection, target: Connection) -> int:
    copied = 0
    for batch in source.execute(select(table)).mappings().partitions(_BATCH):
        target.execute(insert(table), [dict(row) for row in batch])
        copied += len(batch)
    if (key := table.autoincrement_column) is not None:
        # Past every id that was ever given out, since posts that were sent bear theirs in Slack.
        used = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        last = (
            source.scalar(used, {"name": table.name}) or source.scalar(select(func.max(key))) or 0
        )
        target.execute(
            select(func.setval(func.pg_get_serial_sequence(table.name, key.name), last + 1))
        )
    return copied
