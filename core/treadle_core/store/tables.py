"""A `document` is a model as JSON. The columns beside it repeat what queries filter by."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
)

metadata = MetaData()

loops = Table(
    "loops",
    metadata,
    Column("id", String, primary_key=True),
    # Rises across all loops with every write: a version for this row, and a cursor for readers.
    Column("revision", BigInteger, nullable=False, unique=True),
    Column("state", String, nullable=False),
    # For a loop that is done, its evidence.
    Column("reason", String),
    Column("job", String),
    Column("project", String),
    Column("parent", String, index=True),
    # A race, one of its attempts, or a plain loop.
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
    Column("document", Text, nullable=False),
    # These two are not in the document: where its checkout is, and when GitHub last had news of it.
    Column("worker", String),
    Column("prompted_at", Double),
    Index("ix_loops_worker", "worker", "state"),
    Index("ix_loops_state_reason", "state", "reason"),
    Index("ix_loops_routine", "routine", "state"),
)

events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("loop_id", String, ForeignKey("loops.id"), nullable=False, index=True),
    Column("at", Double, nullable=False),
    # How many ticks the loop had used before the event.
    Column("ticks", Integer, nullable=False),
    Column("kind", String, nullable=False),
    Column("document", Text, nullable=False),
)

holds = Table(
    "holds",
    metadata,
    Column("name", String, primary_key=True),
    Column("document", Text, nullable=False),
)

cards = Table(
    "cards",
    metadata,
    Column("loop_id", String, ForeignKey("loops.id"), primary_key=True),
    # The revision of the loop up to which its conversation has been brought.
    Column("revision", BigInteger, nullable=False),
    Column("channel", String, nullable=False),
    Column("root", String),
    # The last message of this card that someone deleted.
    Column("deleted", String),
    Column("document", Text, nullable=False),
    Index("ix_cards_thread", "channel", "root"),
)

posts = Table(
    "posts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("loop_id", String, ForeignKey("loops.id"), nullable=False, index=True),
    Column("document", Text, nullable=False),
    sqlite_autoincrement=True,
)

# Messages and clicks that have been dealt with, so that a second delivery does nothing.
heard = Table(
    "heard",
    metadata,
    Column("key", String, primary_key=True),
    Column("loop_id", String),
)

# Each of the next two has a full-text index beside it, which only the migrations describe.
memories = Table(
    "memories",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("project", String, nullable=False),
    Column("loop_id", String, nullable=False, unique=True),
    Column("text", Text, nullable=False),
)

lessons = Table(
    "lessons",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("project", String, nullable=False),
    Column("stage", String, nullable=False),
    Column("used_at", Double, nullable=False),
    Column("document", Text, nullable=False),
    Index("ix_lessons_project", "project", "stage", "used_at"),
)

lesson_events = Table(
    "lesson_events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("lesson_id", Integer, ForeignKey("lessons.id"), nullable=False, index=True),
    Column("at", Double, nullable=False),
    Column("document", Text, nullable=False),
)

facts = Table(
    "facts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("routine", String, nullable=False),
    Column("at", Double, nullable=False, index=True),
    Column("kind", String, nullable=False),
    Column("usd", Double, nullable=False),
    Index("ix_facts_routine", "routine", "at"),
)

routines = Table(
    "routines",
    metadata,
    Column("name", String, primary_key=True),
    Column("document", Text, nullable=False),
)

# Its key is what makes a slot fire once, whatever the clocks do and however many servers there are.
runs = Table(
    "runs",
    metadata,
    Column("routine", String, primary_key=True),
    Column("slot", Double, primary_key=True),
    Column("result", String, nullable=False),
    Column("document", Text, nullable=False),
)

# How far an issue, a pull request or the tripwires have been told of the loop that is about them.
reports = Table(
    "reports",
    metadata,
    Column("loop_id", String, ForeignKey("loops.id"), primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("standing", String),
    Column("due_at", Double),
)

# Posts that are owed to a channel, and belong to no loop.
bulletins = Table(
    "bulletins",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("document", Text, nullable=False),
    sqlite_autoincrement=True,
)

hosts = Table(
    "hosts",
    metadata,
    Column("project", String, primary_key=True),
    Column("host", String, primary_key=True),
    Column("standing", String, primary_key=True),
)

# The rest are used only where several machines share the database.
workers = Table(
    "workers",
    metadata,
    Column("name", String, primary_key=True),
    Column("seen_at", Double, nullable=False),
    # From then on its loops may be taken over.
    Column("expires_at", Double, nullable=False),
    Column("is_draining", Boolean, nullable=False),
    Column("document", Text, nullable=False),
)

# Jobs whose cost was estimated. If their worker comes back, it says what they really cost.
lost_jobs = Table(
    "lost_jobs",
    metadata,
    Column("loop_id", String, primary_key=True),
    Column("job", Integer, primary_key=True),
    Column("worker", String, nullable=False),
    Column("charged", Double, nullable=False),
)

leads = Table(
    "leads",
    metadata,
    Column("name", String, primary_key=True),
    Column("holder", String, nullable=False),
    Column("expires_at", Double, nullable=False),
)

blobs = Table(
    "parcels",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("owner", String, nullable=False),
    # For a file, its path in the workspace of its owner.
    Column("name", String, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Index("ix_parcels_name", "owner", "name", unique=True),
)
