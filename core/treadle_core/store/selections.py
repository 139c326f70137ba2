"""The groups of loops that several kinds of question share."""

from sqlalchemy import ColumnElement, Connection, func, select

from treadle_core.loop.model import Loop
from treadle_core.store.tables import loops

ACTIVE = ("queued", "running")
LIVE = (*ACTIVE, "waiting", "paused")

IS_LISTED = loops.c.kind != "attempt"
HAD_WORK = func.coalesce(loops.c.reason, "") != "nothing_to_do"


def newest_loops(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Loop]:
    found = select(loops.c.document).where(*conditions).order_by(loops.c.created_at.desc())
    return list(map(Loop.model_validate_json, connection.scalars(found.limit(limit))))
