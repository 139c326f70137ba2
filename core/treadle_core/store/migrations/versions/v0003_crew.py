"""Races, routines, and the facts that the digest counts."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("loops", sa.Column("kind", sa.String, nullable=False, server_default="loop"))
    op.create_index("ix_loops_parent", "loops", ["parent"])
