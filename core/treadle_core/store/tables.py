"""A `document` is a model as JSON. The columns beside it repeat what queries filter by."""

from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, String, Text

metadata = sa.MetaData()
_document = partial(Column[str], "document", Text, nullable=False)


def _table(name: str, *items: sa.schema.SchemaItem, **options: Any) -> sa.Table:
    return sa.Table(name, metadata, *items, **options)


loops = _table(
    "loops",
    Column("id", String, primary_key=True),
    # Rises across all loops with every write: a version for this row, and a cursor for readers.
    Column("revision", BigInteger, nullable=False, unique=True),
    Column("state", String, nullable=False),
    # For a loop that is done, its evidence.
    Column("reason", String),
    Column("job", String),
    Column("project", String),
    Column("parent", String, index=True),
    # A race, one of its attempts, a question, or a plain loop.
    Column("kind", String, nullable=False, server_default="loop"),
    Column("routine", String),
    # The issue, commit or result that a routine's loop is about.
    Column("subject", String, index=True),
    # Changes whenever a message comes, is edited, goes, or is read.
    Column("mail", String, nullable=False),
    Column("expected_usd", Double, nullable=False),
    Column("created_at", Double, nullable=False, index=True),
    Column("since", Double, nullable=False),
    Column("wakes_at", Double, index=True),
    Column("jobs", Integer, nullable=False, server_default="0"),
    # What its running job has spent so far.
    Column("live_usd", Double, nullable=False, server_default="0"),
    _document(),
    # These two are not in the document: where its checkout is, and when GitHub last had news of it.
    Column("worker", String),
    Column("prompted_at", Double),
    Index("ix_loops_worker", "worker", "state"),
    Index("ix_loops_state_reason", "state", "reason"),
    Index("ix_loops_routine", "routine", "state"),
)

events = _table(
    "events",
    Column("id", Integer, primary_key=True),
    Column("loop_id", String, ForeignKey("loops.id"), nullable=False, index=True),
    Column("at", Double, nullable=False),
    # How many ticks the loop had used before the event.
    Column("ticks", Integer, nullable=False),
    Column("kind", String, nullable=False),
    _document(),
)

# In batches, for a loop with many. `place` is how many come before a batch.
earlier_messages = _table(
    "earlier_messages",
    Column("loop_id", String, primary_key=True),
    Column("place", Integer, primary_key=True),
    _document(),
)

holds = _table("holds", Column("name", String, primary_key=True), _document())

cards = _table(
    "cards",
    Column("loop_id", String, ForeignKey("loops.id"), primary_key=True),
    # The revision of the loop up to which its conversation has been brought.
    Column("revision", BigInteger, nullable=False),
    Column("channel", String, nullable=False),
    Column("root", String),
    # The last message of this card that someone deleted.
    Column("deleted", String),
    _document(),
    Index("ix_cards_thread", "channel", "root"),
)

posts = _table(
    "posts",
    Column("id", Integer, primary_key=True),
    Column("loop_id", String, ForeignKey("loops.id"), nullable=False, index=True),
    _document(),
    sqlite_autoincrement=True,
)

# Messages and clicks that have been dealt with, so that a second delivery does nothing.
heard = _table("heard", Column("key", String, primary_key=True), Column("loop_id", String))

# Each of the next two has a full-text index beside it, which only the migrations describe.
memories = _table(
    "memories",
    Column("id", Integer, primary_key=True),
    Column("project", String, nullable=False),
    Column("loop_id", String, nullable=False, unique=True),
    Column("text", Text, nullable=False),
)

lessons = _table(
    "lessons",
    Column("id", Integer, primary_key=True),
    Column("project", String, nullable=False),
    Column("stage", String, nullable=False),
    Column("used_at", Double, nullable=False),
    _document(),
    Index("ix_lessons_project", "project", "stage", "used_at"),
)

lesson_events = _table(
    "lesson_events",
    Column("id", Integer, primary_key=True),
    Column("lesson_id", Integer, ForeignKey("lessons.id"), nullable=False, index=True),
    Column("at", Double, nullable=False),
    _document(),
)

facts = _table(
    "facts",
    Column("id", Integer, primary_key=True),
    Column("routine", String, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("usd", Double, nullable=False),
    Index("ix_facts_routine", "routine", "at"),
)

routines = _table("routines", Column("name", String, primary_key=True), _document())

# Its key is what makes a slot fire once, whatever the clocks do and however many servers there are.
runs = _table(
    "runs",
    Column("routine", String, primary_key=True),
    Column("slot", Double, primary_key=True),
    Column("result", String, nullable=False),
    _document(),
)

# How far an issue, a pull request or the tripwires have been told of the loop that is about them.
reports = _table(
    "reports",
    Column("loop_id", String, ForeignKey("loops.id"), primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("standing", String),
    Column("due_at", Double),
)

# Posts that are owed to a channel, and belong to no loop.
bulletins = _table(
    "bulletins", Column("id", Integer, primary_key=True), _document(), sqlite_autoincrement=True
)

hosts = _table(
    "hosts",
    Column("project", String, primary_key=True),
    Column("host", String, primary_key=True),
    Column("standing", String, primary_key=True),
)

# The rest are used only where several machines share the database.
workers = _table(
    "workers",
    Column("name", String, primary_key=True),
    Column("seen_at", Double, nullable=False),
    # From then on its loops may be taken over.
    Column("expires_at", Double, nullable=False),
    Column("is_draining", sa.Boolean, nullable=False),
    _document(),
)

# Jobs whose cost was estimated. If their worker comes back, it says what they really cost.
lost_jobs = _table(
    "lost_jobs",
    Column("loop_id", String, primary_key=True),
    Column("job", Integer, primary_key=True),
    Column("worker", String, nullable=False),
    Column("charged", Double, nullable=False),
)

leads = _table(
    "leads",
    Column("name", String, primary_key=True),
    Column("holder", String, nullable=False),
    Column("expires_at", Double, nullable=False),
)

blobs = _table(
    "parcels",
    Column("id", Integer, primary_key=True),
    Column("owner", String, nullable=False),
    # For a file, its path in the workspace of its owner.
    Column("name", String, nullable=False),
    Column("content", sa.LargeBinary, nullable=False),
    Index("ix_parcels_name", "owner", "name", unique=True),
)
