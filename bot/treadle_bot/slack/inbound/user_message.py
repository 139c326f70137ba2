"""A person's message, from an event or a thread's history, and its text as it was typed."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.sax.saxutils import unescape

from treadle_bot.slack.web import Json
from treadle_core.origin import Origin

_BY_PEOPLE = (None, "thread_broadcast", "file_share")
_SOMEONE = re.compile(r"<(@|!subteam)")
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_SCHEME = re.compile(r"^(?:\w+://|mailto:|tel:)")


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
    # Other messages, which it forwards.
    forwarded: tuple[Json, ...] = ()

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
            files=files_of(message),
            forwarded=_forwarded_by(message),
        )

    @property
    def source(self) -> str:
        return f"{self.channel}:{self.ts}"

    @property
    def key_of_its_question(self) -> str:
        """For when a button puts it to the assistant."""
        return f"{self.source}>ask"

    @property
    def sent_at(self) -> datetime:
        return datetime.fromtimestamp(float(self.ts), UTC)

    @property
    def origin(self) -> Origin:
        where = {"channel": self.channel, "thread": self.thread or self.ts, "message": self.ts}
        return Origin(
            user=self.user, team=self.bot.team, is_its_own_thread=not self.thread, **where
        )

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
    def command_text(self) -> str:
        """Without any greeting before the mention."""
        before, after = [*self.bot.mention.split(self.markup, maxsplit=1), ""][:2]
        return as_typed(after.strip() or before).strip()


def files_of(message: Json) -> tuple[Json, ...]:
    return tuple(
        file for one in (message, *_forwarded_by(message)) for file in one.get("files", ())
    )


def _forwarded_by(message: Json) -> tuple[Json, ...]:
    attached = message.get("attachments", ())
    return tuple(one for one in attached if one.get("is_share") or one.get("is_msg_unfurl"))


def as_typed(text: str) -> str:
    """From text as Slack delivers it back to what the person typed."""
    return unescape(_MARKUP.sub(_plain, text))


def _plain(markup: re.Match[str]) -> str:
    target, label = markup[1], markup[2]
    if target.startswith("#"):
        is_an_option = markup.string[: markup.start()].rstrip(" =").lower().endswith("channel")
        return target[1:] if is_an_option or not label else f"#{label}"
    if target.startswith(("@", "!")):
        return f"@{(label or target[1:]).lstrip('@')}"
    # Slack makes a link of anything that looks like one, even setup.py, and keeps it as the label.
    if label and _bare(target) == _bare(label):
        return label
    return f"{label} ({target})" if label else target


def _bare(address: str) -> str:
    return _SCHEME.sub("", address.lower()).removesuffix("/")
