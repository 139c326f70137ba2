"""What a loop's conversation has been shown, and what it is still owed."""

from datetime import datetime
from typing import NamedTuple

from pydantic import AwareDatetime
from sqlalchemy import Connection, delete, exists, insert, or_, select, update

from treadle_core.frozen import Frozen
from treadle_core.loop.model import Loop
from treadle_core.loop.rules import Notice
from treadle_core.store.database import Database
from treadle_core.store.tables import cards, loops, posts


class Card(Frozen):
    channel: str
    # The thread that people began, if the card is a reply in one.
    thread: str | None
    message: str | None = None
    # When a post was sent whose answer has not come. It may or may not have arrived.
    tried_at: AwareDatetime | None = None
    # A digest of what the conversation last took.
    drawn: str | None = None
    marks: tuple[str, ...] = ()
    # The channel that was asked for, if the card had to go somewhere else.
    diverted_from: str | None = None

    @property
    def root(self) -> str | None:
        return self.thread or self.message


class Post(Frozen):
    notice: Notice
    # As it was at the time.
    loop: Loop
    at: AwareDatetime
    parts_sent: int = 0
    tried_at: AwareDatetime | None = None


class Owed(NamedTuple):
    loop: Loop
    revision: int
    card: Card
    posts: dict[int, Post]


def open_card(connection: Connection, loop: Loop) -> None:
    if loop.origin.channel:
        card = Card(channel=loop.origin.channel, thread=loop.origin.thread)
        row = {"loop_id": loop.id, "revision": 0, "document": card.model_dump_json()}
        connection.execute(insert(cards), row)


def queue_post(connection: Connection, loop: Loop, notice: Notice, now: datetime) -> None:
    if loop.origin.channel:
        post = Post(notice=notice, loop=loop, at=now)
        connection.execute(insert(posts), {"loop_id": loop.id, "document": post.model_dump_json()})


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def behind(self, after_revision: int) -> dict[str, int]:
        """The loops changed since then that are owed anything, with their revisions."""
        is_behind = or_(
            cards.c.revision < loops.c.revision,
            loops.c.state.in_(["queued", "running"]),
            exists().where(posts.c.loop_id == loops.c.id),
        )
        found = select(loops.c.id, loops.c.revision).join(cards)
        with self._database.reading() as connection:
            rows = connection.execute(found.where(loops.c.revision > after_revision, is_behind))
            return dict(rows.all())

    def owed(self, loop_id: str) -> Owed | None:
        both = select(loops.c.document, loops.c.revision, cards.c.document).join(cards)
        pending = select(posts.c.id, posts.c.document).where(posts.c.loop_id == loop_id)
        with self._database.reading() as connection:
            row = connection.execute(both.where(loops.c.id == loop_id)).first()
            queued = connection.execute(pending.order_by(posts.c.id)).all()
        if row is None:
            return None
        loop, revision, card = row
        return Owed(
            loop=Loop.model_validate_json(loop),
            revision=revision,
            card=Card.model_validate_json(card),
            posts={number: Post.model_validate_json(post) for number, post in queued},
        )

    def save_card(self, loop_id: str, card: Card) -> None:
        self._update_card(loop_id, document=card.model_dump_json())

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
