"""Memories and lessons."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "memories",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("project", sa.String, nullable=False),
        sa.Column("loop_id", sa.String, nullable=False, unique=True),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        "lessons",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("project", sa.String, nullable=False),
        sa.Column("stage", sa.String, nullable=False),
        sa.Column("used_at", sa.Double, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
        sa.Index("ix_lessons_project", "project", "stage", "used_at"),
    )
    op.create_table(
        "lesson_events",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("lesson_id", sa.Integer, sa.ForeignKey("lessons.id"), nullable=False, index=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
    )
    for indexed in ("memories", "lessons"):
        if op.get_bind().dialect.name == "sqlite":
            op.execute(f"CREATE VIRTUAL TABLE {indexed}_index USING fts5(words, tokenize = porter)")
            continue
        columns = "id integer PRIMARY KEY, project text, size integer, words tsvector"
        op.execute(f"CREATE TABLE {indexed}_index ({columns})")
        op.execute(f"CREATE INDEX ON {indexed}_index USING gin (words) WITH (fastupdate = off)")
        op.execute(f"CREATE INDEX ON {indexed}_index (project) INCLUDE (size)")
