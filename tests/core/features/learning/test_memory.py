from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.repo import Repo
from tests.harness.world import CHECK
from treadle_core.features.learning.lessons import LessonVersion
from treadle_core.features.learning.store import Lessons, Memories
from treadle_core.masking import Masker
from treadle_core.store.sqlite import SQLite
from treadle_core.store.store import Store

TOKEN = "ghp_" + "a1B2" * 9


async def test_a_loop_recalls_the_earlier_ones_that_are_like_it(world):
    world.project(check=CHECK)
    world.agent(
        f'echo "Found in $TREADLE_LOOP with {TOKEN}" >> "$TREADLE_STATE_FILE"; fix; claim done'
    )
    rounding, logo = (
        await world.run("fix the rounding of discounts"),
        await world.run("resize the logo"),
    )

    loop = await world.run('why is a discount "rounded" twice? (foo-bar.py OR *)')

    recalled = world.prompt(loop, 1).partition("# Earlier loops like this one")[2]
    assert f"Found in {rounding.id} with [secret]" in recalled
    assert "Ended: done, verified" in recalled
    assert logo.id not in recalled
    with world.engine.store.database.reading() as connection:
        stored = connection.exec_driver_sql(
            "SELECT text, words FROM memories, memories_index"
        ).all()
    assert TOKEN.lower()[4:] not in repr(stored).lower()


async def test_repositories_that_only_share_a_name_share_nothing(world):
    world.configure(
        agents={"echo": {"command": ["cat"]}}, defaults={"agent": "echo", "max_ticks": 1}
    )
    first, second = (Repo(world.root / side / "app", {"a": ""}).path for side in ("one", "two"))
    await world.cli("rules", "add", "Use tabs", cwd=first)

    loops = [await world.run("tidy the parser", folder=folder) for folder in (first, second)]

    assert ["Use tabs" in loop.last_tick.output for loop in loops] == [True, False]
    assert "Earlier loops" not in loops[1].last_tick.output


async def test_a_lesson_is_offered_when_relevant_and_retires_when_unused(world):
    world.project()
    world.agent("claim done")
    long_ago = datetime.now(UTC) - timedelta(days=61)
    with world.engine.store.write() as store:
        for text, at in (
            ("Migrations need a lock", store.now),
            ("Icons are SVG", store.now),
            ("Old migrations", long_ago),
        ):
            Lessons(store).add("shop", LessonVersion(text=text), "Treadle", None, at)

    loop = await world.run("add a migration")

    offered = [text in world.prompt(loop, 1) for text in ("need a lock", "SVG", "Old migrations")]
    assert offered == [True, False, False]
    stored = await world.json("rules", "list", "--all")
    assert [(one["stage"], one["evidence"]["held"]) for one in stored] == [
        ("lesson", 0),
        ("lesson", 1),
        ("retired", 0),
    ]


PROJECTS = st.sampled_from(["shop", "shop2", "Shop", "/srv/shop", "2"])
TEXTS = st.lists(st.sampled_from(["cart", "2cart", "tax", '"', "*", "OR", "é"]), max_size=4).map(
    " ".join
)


@settings(max_examples=40)
@given(st.lists(st.tuples(PROJECTS, TEXTS), max_size=8), PROJECTS, TEXTS)
def test_nothing_crosses_projects(tmp_path_factory, stored, project, query):
    store = Store(SQLite(tmp_path_factory.mktemp("store") / "db"))
    with store.write() as writer:
        for number, (owner, text) in enumerate(stored):
            Memories(writer).keep(owner, str(number), owner, text, Masker())
            Lessons(writer).add(owner, LessonVersion(text=text), "U1", None, writer.now)

        found = Memories(writer).like(project, query, 99)
        lessons = Lessons(writer).like(project, query, 99)
        by_id = Lessons(writer).among(project, [f"R{n}" for n in range(10)])
    store.database.close()

    words = {*query.split()} - {'"', "*", "OR"}
    assert found == [project] * sum(o == project and bool(words & {*t.split()}) for o, t in stored)
    assert {lesson.project for lesson in (*lessons, *by_id)} <= {project}
