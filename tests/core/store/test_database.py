import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from treadle_core.refusal import Refused
from treadle_core.store.database import MIGRATIONS, SCHEMA, Database, StoreUnavailable
from treadle_core.store.tables import metadata


def test_the_migrations_build_exactly_the_tables_that_the_code_uses(tmp_path):
    with closing(Database(tmp_path / "db")) as database, database.reading() as connection:
        but_full_text = {"include_name": lambda name, *_: "_index" not in (name or "")}
        context = MigrationContext.configure(connection, opts=but_full_text)
        assert compare_metadata(context, metadata) == []
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == SCHEMA


def test_a_database_from_a_newer_version_is_refused(tmp_path):
    Database(tmp_path / "db").close()
    with closing(sqlite3.connect(tmp_path / "db")) as raw, raw:
        raw.execute("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(Refused, match="A newer Treadle"):
        Database(tmp_path / "db")


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "db").write_bytes(b"not a database" * 100)

    with pytest.raises(StoreUnavailable, match="Restore it from a backup"):
        Database(tmp_path / "db")


async def test_a_full_disk_is_named_and_leaves_the_store_whole(world):
    world.agent("true")
    kept = world.start()
    with world.engine.store.database.reading() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")

    with pytest.raises(StoreUnavailable, match="Free some disk space"):
        world.start("x" * 10_000)

    assert world.engine.latest() == [kept]
    with world.engine.store.database.reading() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
