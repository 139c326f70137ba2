import asyncio
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from treadle_core.app import open_engine
from treadle_core.config.home import Home
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.features.learning.store import Memories
from treadle_core.loop.events import Say
from treadle_core.store.connect import URL, open_database
from treadle_core.store.database import MIGRATIONS, SCHEMA
from treadle_core.store.tables import metadata


async def test_the_migrations_build_exactly_the_tables_that_the_code_uses(world):
    def is_ours(name, *_):
        return not any(part in (name or "") for part in ("_index", "procrastinate"))

    with world.engine.store.database.reading() as connection:
        options = {"include_name": is_ours, "compare_type": False}
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=options), metadata) == []
        )
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == SCHEMA


async def test_several_that_start_at_once_on_nothing_all_get_the_schema(world, request):
    if world.is_shared:
        world.env[URL] = request.getfixturevalue("postgres").create(template="template0")

    answers = await asyncio.gather(*(world.cli("list", "--json") for _ in range(3)))

    assert [(answer.stdout, answer.stderr) for answer in answers] == [("[]\n", "")] * 3


async def test_a_database_from_a_newer_version_is_refused(world):
    with world.engine.store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Refused, match="A newer Treadle"):
        open_engine(world.env)


async def test_writers_in_two_engines_lose_no_change_and_a_refusal_keeps_none(world):
    world.agent("true")
    loop, other = world.start(), open_engine(world.env)

    def say_ten(engine):
        for number in range(10):
            engine.control(loop.id, Say(by="operator", text=f"{number} \0 % :name"))

    with closing(other.store.database):
        await asyncio.gather(*(asyncio.to_thread(say_ten, one) for one in (world.engine, other)))
    with pytest.raises(Refused):
        world.engine.control(loop.id, *(Say(by="operator", text=t) for t in ("a", "a" * 9_000)))

    assert [message.number for message in world.engine.find(loop.id[:2]).messages] == [
        *range(1, 21)
    ]


async def test_recall_prefers_rare_words_knows_their_forms_and_stays_in_its_project(world):
    texts = ["checkout totals round wrongly", *[f"tests fail in module{n}" for n in range(9)]]
    with world.engine.store.write() as store:
        mask = world.engine.settings.last_good().mask
        for number, text in enumerate(texts):
            Memories(store).keep("shop", f"loop{number}", text, text, mask)
        Memories(store).keep("other", "x", "rounding the checkout", "rounding the checkout", mask)
        Memories(store).keep("shop", "loop9", "replaced", "it's o'clock & | ! tests", mask)

        assert Memories(store).like("shop", "failing tests: rounding", 2) == [texts[0], texts[8]]
        assert Memories(store).like("shop", "o'clock's ' \\ :* &", 5) == ["replaced"]
        assert Memories(store).like("shop", "the", 5) == []


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("mysql://host/db", "must start with postgresql://"),
        ("postgresql://me:sec%ret@127.0.0.1:9/db", "%25"),
        ("postgresql://127.0.0.1:sec/ret+sec@127.0.0.1:9/db", "%2F"),
        ("postgresql://127.0.0.1:9/secret@127.0.0.1:9/db", "%2F"),
        ("postgresql+psycopg://me:secret@127.0.0.1:9/db", "db on 127.0.0.1 cannot be used"),
    ],
)
def test_a_url_that_does_not_work_is_named_without_its_password(tmp_path, url, words):
    with pytest.raises(Refused, match=words) as refusal:
        open_database(Home(tmp_path), {URL: url})
    assert "sec" not in str(refusal.value)


def test_a_damaged_file_is_named(tmp_path):
    Home(tmp_path).database.write_bytes(b"not a database" * 100)
    with pytest.raises(StoreUnavailable, match="Restore it from a backup"):
        open_database(Home(tmp_path), {})


@pytest.mark.on("sqlite")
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


@pytest.mark.on("postgres")
async def test_halt_finds_the_database_despite_errors_in_the_settings(world):
    assert not world.engine.is_halted
    (world.home / ".env").write_text(f"a bad line\n{URL}={world.env.pop(URL)}\n")

    await world.cli("halt")

    assert world.engine.is_halted
