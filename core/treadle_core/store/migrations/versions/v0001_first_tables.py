"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "loops",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False, unique=True),
        sa.Column("state", sa.String, nullable=False),
        sa.Column("reason", sa.String),
        sa.Column("job", sa.String),
        sa.Column("project", sa.String),
        sa.Column("parent", sa.String),
        sa.Column("mail", sa.String, nullable=False),
        sa.Column("expected_usd", sa.Double, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("wakes_at", sa.Double, index=True),
        sa.Column("document", sa.Text, nullable=False),
        sa.Index("ix_loops_state_reason", "state", "reason"),
    )
    op.create_table(
        "events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("loop_id", sa.String, sa.ForeignKey("loops.id"), nullable=False, index=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("ticks", sa.Integer, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "holds",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "cards",
        sa.Column("loop_id", sa.String, sa.ForeignKey("loops.id"), primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("channel", sa.String, nullable=False),
        sa.Column("root", sa.String),
        sa.Column("deleted", sa.String),
        sa.Column("document", sa.Text, nullable=False),
        sa.Index("ix_cards_thread", "channel", "root"),
    )
    op.create_table(
        "posts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("loop_id", sa.String, sa.ForeignKey("loops.id"), nullable=False, index=True),
        sa.Column("document", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "heard", sa.Column("key", sa.String, primary_key=True), sa.Column("loop_id", sa.String)
    )
