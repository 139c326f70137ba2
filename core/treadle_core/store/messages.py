"""Keeps a loop's earlier messages beside its row, so that a new one costs the same however many."""

from pydantic import TypeAdapter
from sqlalchemy import Connection, delete, insert, select

from treadle_core.loop.model import Loop
from treadle_core.loop.notes import LeftOut, Message
from .tables import earlier_messages

# A row holds between this many and twice as many of the latest.
_IN_THE_ROW = 20
Batch = tuple[Message, ...]


def without_earlier_messages(connection: Connection, loop: Loop) -> Loop:
    """Stores those, and returns the loop as its row is to have it."""
    if len(loop.messages) <= 2 * _IN_THE_ROW:
        return loop
    earlier, latest = loop.messages[:-_IN_THE_ROW], loop.messages[-_IN_THE_ROW:]
    if not (before := loop.left_out).messages:
        connection.execute(delete(earlier_messages).where(earlier_messages.c.loop_id == loop.id))
    document = TypeAdapter(Batch).dump_json(earlier).decode()
    row = {"loop_id": loop.id, "place": before.messages, "document": document}
    connection.execute(insert(earlier_messages), row)
    unread = [len(message.text) for message in earlier if message.read_in_tick is None]
    left_out = LeftOut(
        messages=before.messages + len(earlier),
        unread=before.unread + len(unread),
        unread_characters=before.unread_characters + sum(unread),
    )
    return loop.but(messages=latest, left_out=left_out)


def with_earlier_messages(connection: Connection, loop: Loop) -> Loop:
    if not loop.left_out.messages:
        return loop
    rows = select(earlier_messages.c.document).where(earlier_messages.c.loop_id == loop.id)
    batches = connection.scalars(rows.order_by(earlier_messages.c.place))
    earlier = (one for batch in map(TypeAdapter(Batch).validate_json, batches) for one in batch)
    # Outside a transaction, the batches may have gained some that the row still had.
    each_once = {message.number: message for message in (*earlier, *loop.messages)}
    messages = tuple(sorted(each_once.values(), key=lambda message: message.sent_at))
    return loop.but(messages=messages, left_out=LeftOut())
