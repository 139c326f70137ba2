"""A post by a person, from an event or from a thread's history."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from treadle_bot.slack.markup import as_typed
from treadle_bot.slack.web import Json
from treadle_core.origin import Origin

_BY_PEOPLE = (None, "thread_broadcast", "file_share")
_SOMEONE = re.compile(r"<(@|!subteam)")


@dataclass(frozen=True)
class Bot:
    team: str
    user: str

    @property
    def mention(self) -> re.Pattern[str]:
        return re.compile(rf"<@{self.user}(?:\|[^>]*)?>[ ,:]*")


@dataclass(frozen=True)
class UserMessage:
    bot: Bot
    channel: str
    ts: str
    user: str
    markup: str
    # None outside a thread.
    thread: str | None
    files: tuple[Json, ...]

    @classmethod
    def of(cls, bot: Bot, channel: str, message: Json) -> "UserMessage | None":
        if message.get("bot_id") or message.get("subtype") not in _BY_PEOPLE:
            return None
        if not message.get("user"):
            return None
        ts, thread = message["ts"], message.get("thread_ts")
        return cls(
            bot=bot,
            channel=channel,
            ts=ts,
            user=message["user"],
            markup=message.get("text") or "",
            thread=None if thread == ts else thread,
            files=tuple(message.get("files", ())),
        )

    @property
    def source(self) -> str:
        return f"{self.channel}:{self.ts}"

    @property
    def sent_at(self) -> datetime:
        return datetime.fromtimestamp(float(self.ts), UTC)

    @property
    def origin(self) -> Origin:
        where = {"channel": self.channel, "thread": self.thread or self.ts, "message": self.ts}
        return Origin(user=self.user, team=self.bot.team, **where)

    @property
    def is_in_a_dm(self) -> bool:
        return self.channel.startswith("D")

    @property
    def mentions_bot(self) -> bool:
        return self.bot.mention.search(self.markup) is not None

    @property
    def is_an_aside(self) -> bool:
        is_for_others = _SOMEONE.search(self.markup) is not None and not self.mentions_bot
        return self.text.startswith("//") or is_for_others

    @property
    def text(self) -> str:
        return as_typed(self.bot.mention.sub("", self.markup)).strip()

    @property
    def order(self) -> str:
        """Without any greeting before the mention."""
        before, after = [*self.bot.mention.split(self.markup, maxsplit=1), ""][:2]
        return as_typed(after.strip() or before).strip()
