"""The hosts that a project may reach beyond its configuration."""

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
