"""Workers, and the files that pass between them."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("loops", sa.Column("worker", sa.String))
    op.add_column("loops", sa.Column("jobs", sa.Integer, nullable=False, server_default="0"))
    op.add_column("loops", sa.Column("live_usd", sa.Double, nullable=False, server_default="0"))
    op.add_column("loops", sa.Column("prompted_at", sa.Double))
    op.create_index("ix_loops_worker", "loops", ["worker", "state"])
    op.create_table(
        "workers",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Column("is_draining", sa.Boolean, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "lost_jobs",
        sa.Column("loop_id", sa.String, primary_key=True),
        sa.Column("job", sa.Integer, primary_key=True),
        sa.Column("worker", sa.String, nullable=False),
        sa.Column("charged", sa.Double, nullable=False),
    )
    op.create_table(
        "leads",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("holder", sa.String, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    op.create_table(
        "parcels",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("owner", sa.String, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.Index("ix_parcels_name", "owner", "name", unique=True),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Ids are found by their start, which needs them ordered byte by byte.
        op.execute('ALTER TABLE loops ALTER id TYPE varchar COLLATE "C"')
