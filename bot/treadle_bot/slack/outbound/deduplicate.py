"""Finds out whether a post arrived, when the answer to it did not."""

from contextlib import suppress
from datetime import datetime

from treadle_bot.slack.web import Json, SlackRejected, Web

_CLOCK_SLACK_S = 300


def labelled(label: str) -> Json:
    return {"event_type": "treadle_post", "event_payload": {"label": label}}


async def find_earlier(
    web: Web, channel: str, thread: str | None, tried_at: datetime, label: str
) -> str | None:
    """The timestamp of the message with this label, or with a file of this id."""
    with suppress(SlackRejected):
        async for message in web.messages(channel, thread, tried_at.timestamp() - _CLOCK_SLACK_S):
            files = [file["id"] for file in message.get("files", ())]
            if message.get("metadata") == labelled(label) or label in files:
                return str(message["ts"])
    return None
