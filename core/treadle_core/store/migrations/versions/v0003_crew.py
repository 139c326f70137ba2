"""Races, routines, and the facts that the digest counts."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("loops", sa.Column("kind", sa.String, nullable=False, server_default="loop"))
    op.add_column("loops", sa.Column("routine", sa.String))
    op.add_column("loops", sa.Column("subject", sa.String))
    op.create_index("ix_loops_parent", "loops", ["parent"])
    op.create_index("ix_loops_routine", "loops", ["routine", "state"])
    op.create_index("ix_loops_subject", "loops", ["subject"])
    op.create_table(
        "facts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("routine", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False, index=True),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("usd", sa.Double, nullable=False),
        sa.Index("ix_facts_routine", "routine", "at"),
    )
    op.create_table(
        "routines",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("routine", sa.String, primary_key=True),
        sa.Column("slot", sa.Double, primary_key=True),
        sa.Column("result", sa.String, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "reports",
        sa.Column("loop_id", sa.String, sa.ForeignKey("loops.id"), primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("standing", sa.String),
        sa.Column("due_at", sa.Double),
    )
    op.create_table(
        "bulletins",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
