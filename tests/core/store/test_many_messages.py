"""A loop's row stays small however many messages it gets, and none of them is lost."""

import pytest
from sqlalchemy import func, select

from treadle_core.errors import Refused
from treadle_core.loop.events import Edited, Say
from treadle_core.store.tables import loops


def tell(world, loop, numbers, text="note"):
    for number in numbers:
        world.engine.control(
            loop.id, Say(by="operator", text=f"{text} {number}.", source=f"C:{number}")
        )


def row_size(world):
    with world.engine.store.read() as store:
        return store.connection.scalar(select(func.length(loops.c.document)))


async def test_each_reaches_the_agent_in_order_with_its_edits(world):
    world.project()
    world.agent("claim done")
    loop = world.start()
    tell(world, loop, range(300))
    world.engine.control(loop.id, Edited(source="C:3", text="note 3, edited."))
    world.engine.control(loop.id, Edited(source="C:4", text=None))
    tell(world, loop, range(300, 350))

    assert row_size(world) < 12_000
    loop = await world.drive(loop)

    expected = [f"note {n}, edited." if n == 3 else f"note {n}." for n in range(350) if n != 4]
    assert [message.text for message in loop.messages] == expected
    assert {message.read_in_tick for message in loop.messages} == {1}
    assert all(text in world.prompt(loop, 1) for text in expected)
    assert len((await world.json("status", loop.id))["messages"]) == 349
    assert row_size(world) < 14_000


def test_earlier_ones_count_towards_the_limit_on_what_is_unread(world):
    world.agent("true")
    loop = world.start()

    with pytest.raises(Refused, match="too much to read"):
        tell(world, loop, range(120), text="x" * 2_000)
