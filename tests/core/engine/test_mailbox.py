import re
from contextvars import Context

import pytest

from tests.harness.world import CHECK
from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.grammar import parse_chat
from treadle_core.errors import Refused
from treadle_core.loop.events import Say


async def test_all_unread_mail_is_in_the_prompt_and_older_mail_moves_to_a_file(world):
    world.project(check=CHECK)
    archive = "$(sed -n 's/^Earlier messages still hold: see //p' $TRACES/prompt-*-2)"
    world.agent(f"progress; [ $TICK = 2 ] && cp {archive} $TRACES/archive; true")
    loop = world.start(max_ticks=2)
    for number in range(20):
        world.engine.control(loop.id, Say(by="operator", text=f"advice-{number}".ljust(1_000, ".")))

    await world.drive(loop)

    def advice(text):
        return [int(number) for number in re.findall(r"advice-(\d+)", text)]

    assert advice(world.prompt(loop, 1)) == list(range(20))
    assert advice(world.prompt(loop, 2)) == list(range(12, 20))
    assert advice((world.traces / "archive").read_text()) == list(range(12))


async def test_anonymous_and_oversized_messages_are_refused(world):
    world.agent("true")
    loop = world.start()

    with pytest.raises(Refused, match="no anonymous requests"):
        Context().run(perform, CommandCall(world.engine, parse_chat(f"say {loop.id} hello")))
    with pytest.raises(Refused, match="a message may have 8,000"):
        world.engine.control(loop.id, Say(by="operator", text="x" * 8_001))
    assert world.engine.find(loop.id).messages == ()
