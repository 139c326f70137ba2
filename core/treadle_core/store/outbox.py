"""What a loop's conversation has been shown, and what it is still owed."""

from datetime import datetime
from typing import NamedTuple

from pydantic import AwareDatetime, Field, JsonValue
from sqlalchemy import Connection, delete, exists, insert, or_, select, update

from treadle_core.frozen import Frozen
from treadle_core.loop.hooks import Notice
from treadle_core.loop.model import Loop, root_id
from .database import Database
from .reader import ACTIVE, LIVE
from .tables import cards, loops, posts


class OpenPost(Frozen):
    """A post whose buttons wait for a decision, with all that is needed to redraw it."""

    loop: str
    message: str
    text: str
    blocks: tuple[dict[str, JsonValue], ...]


class Card(Frozen):
    channel: str
    # The thread that people began, if the card is a reply in one.
    thread: str | None
    message: str | None = None
    # When a post was sent whose answer has not come. It may or may not have arrived.
    tried_at: AwareDatetime | None = None
    # A digest of what the conversation last took.
    drawn: str | None = None
    # The reaction that is known to be there, and all those that may be.
    mark: str | None = None
    marks: tuple[str, ...] = ()
    # The latest receipt that each of the loop's messages has been given, by its source.
    receipts: dict[str, str] = Field(default_factory=dict)
    # The channel that was asked for, if the card had to go somewhere else.
    diverted_from: str | None = None
    # That was because another organisation shares the channel.
    was_shared: bool = False
    # It was posted for a question or a plan, and gives way to a new one when work starts.
    is_provisional: bool = False
    open_posts: tuple[OpenPost, ...] = ()

    @property
    def root(self) -> str | None:
        return self.thread or self.message


class Post(Frozen):
    notice: Notice
    # As it was at the time.
    loop: Loop
    is_text_sent: bool = False
    tried_at: AwareDatetime | None = None
    # A file of the upload that was tried, by which to tell whether it arrived.
    upload: str | None = None


class PendingUpdate(NamedTuple):
    loop_id: str
    revision: int
    state: str
    job: str | None
    mail: str
    deleted: str | None
    has_posts: bool


def open_card(connection: Connection, loop: Loop) -> None:
    own = select(cards.c.loop_id).where(cards.c.loop_id == loop.id)
    if loop.origin.channel and not loop.traits.is_quiet and not connection.scalar(own):
        card = Card(channel=loop.origin.channel, thread=loop.origin.thread)
        connection.execute(insert(cards), {"loop_id": loop.id, "revision": 0, **_row(card)})


def _row(card: Card) -> dict[str, object]:
    return {"channel": card.channel, "root": card.root, "document": card.model_dump_json()}


def queue_post(connection: Connection, loop: Loop, notice: Notice) -> None:
    if loop.origin.channel:
        post = Post(notice=notice, loop=loop)
        # An attempt speaks in the thread of its race.
        row = {"loop_id": root_id(loop.id), "document": post.model_dump_json()}
        connection.execute(insert(posts), row)


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def behind(self, after_revision: int) -> list[PendingUpdate]:
        """The loops changed since then whose conversations may be owed something."""
        has_posts = exists().where(posts.c.loop_id == loops.c.id)
        is_behind = or_(cards.c.revision < loops.c.revision, loops.c.state.in_(ACTIVE), has_posts)
        found = select(
            loops.c.id,
            loops.c.revision,
            loops.c.state,
            loops.c.job,
            loops.c.mail,
            cards.c.deleted,
            has_posts,
        ).join(cards)
        with self._database.reading() as connection:
            changed = found.where(loops.c.revision > after_revision, is_behind)
            return [
                PendingUpdate(*row)
                for row in connection.execute(changed.order_by(loops.c.revision))
            ]

    def card(self, loop_id: str) -> Card | None:
        return self.cards_of([loop_id]).get(loop_id)

    def cards_of(self, loop_ids: list[str]) -> dict[str, Card]:
        found = select(cards.c.loop_id, cards.c.document).where(cards.c.loop_id.in_(loop_ids))
        with self._database.reading() as connection:
            return {name: Card.model_validate_json(one) for name, one in connection.execute(found)}

    def in_thread(self, channel: str, root: str) -> list[tuple[Loop, Card]]:
        """Oldest first, and each with only its latest messages."""
        found = select(loops.c.document, cards.c.document).join(cards).order_by(loops.c.created_at)
        with self._database.reading() as connection:
            rows = connection.execute(found.where(cards.c.channel == channel, cards.c.root == root))
            return [(Loop.model_validate_json(a), Card.model_validate_json(b)) for a, b in rows]

    def has_posted_in(self, channel: str) -> bool:
        found = select(cards.c.document).where(cards.c.channel == channel)
        with self._database.reading() as connection:
            return any(
                Card.model_validate_json(one).message for one in connection.scalars(found).all()
            )

    def live_threads(self, ended_after: datetime) -> list[tuple[str, str]]:
        """The channel and root of each thread with a loop that is live, or only just ended."""
        is_live = or_(loops.c.state.in_(LIVE), loops.c.since > ended_after.timestamp())
        found = select(cards.c.channel, cards.c.root).join(loops).order_by(loops.c.since.desc())
        with self._database.reading() as connection:
            rows = connection.execute(found.where(is_live, cards.c.root.is_not(None)))
            return list(dict.fromkeys((channel, root) for channel, root in rows))

    def posts(self, loop_id: str) -> dict[int, Post]:
        """Oldest first."""
        pending = select(posts.c.id, posts.c.document).where(posts.c.loop_id == loop_id)
        with self._database.reading() as connection:
            rows = connection.execute(pending.order_by(posts.c.id))
            return {number: Post.model_validate_json(post) for number, post in rows}

    def save_card(self, loop_id: str, card: Card) -> None:
        self._update_card(loop_id, **_row(card))

    def caught_up(self, loop_id: str, revision: int) -> None:
        self._update_card(loop_id, revision=revision)

    def save_post(self, number: int, post: Post | None) -> None:
        """None once it has been sent."""
        change = update(posts).values(document=post.model_dump_json()) if post else delete(posts)
        with self._database.writing() as connection:
            connection.execute(change.where(posts.c.id == number))

    def _update_card(self, loop_id: str, **values: object) -> None:
        with self._database.writing() as connection:
            connection.execute(update(cards).where(cards.c.loop_id == loop_id).values(values))
