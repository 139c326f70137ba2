"""Keeps a first post out of a channel that another organisation shares, until that is allowed."""

import asyncio
from contextlib import suppress

from treadle_bot.commands.actions import trust_key
from treadle_bot.views.parts import Button, Buttons, Part, marked_up
from treadle_core.engine.engine import Engine
from .web import SlackRejected, Web


async def needs_a_warning(engine: Engine, web: Web, channel: str) -> bool:
    if channel.startswith("D") or web.is_shared.get(channel) is False:
        return False
    if channel not in web.is_shared:
        web.is_shared[channel] = await _is_shared(web, channel)

    def is_known() -> bool:
        return engine.has_heard(trust_key(channel)) or engine.store.outbox.has_posted_in(channel)

    return web.is_shared[channel] and not await asyncio.to_thread(is_known)


def warning(channel: str) -> tuple[Part, ...]:
    told = marked_up(
        "⚠️ The channel that this was meant for is shared with another organisation, whose members "
        "would see your code and what agents say. So Treadle has posted nothing there."
    )
    return told, Buttons((Button("Post there from now on", f"trust {channel}"),), are_lasting=True)


async def _is_shared(web: Web, channel: str) -> bool:
    """Without the scope to ask, only the events of a channel tell."""
    with suppress(SlackRejected):
        found = (await web.call("conversations.info", channel=channel))["channel"]
        return bool(found.get("is_ext_shared") or found.get("is_pending_ext_shared"))
    return False
