"""The hosts that a project may reach beyond its configuration, and loops' earlier messages."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "hosts",
        sa.Column("project", sa.String, primary_key=True),
        sa.Column("host", sa.String, primary_key=True),
        sa.Column("standing", sa.String, primary_key=True),
    )
    op.create_table(
        "earlier_messages",
        sa.Column("loop_id", sa.String, primary_key=True),
        sa.Column("place", sa.Integer, primary_key=True),
        sa.Column("document", sa.Text, nullable=False),
    )
