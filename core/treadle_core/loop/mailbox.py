"""What operators tell a loop, and whether a tick has carried it."""

from collections.abc import Collection
from datetime import datetime

from treadle_core.errors import Refused
from .events import Edited, Say
from .model import Loop
from .notes import Message
from .states import Waiting
from .transitions import settle

MAX_MESSAGE_CHARACTERS = 8_000
# All that is unread goes into one prompt.
MAX_UNREAD_CHARACTERS = 200_000


def say(loop: Loop, event: Say, now: datetime) -> Loop:
    if loop.has_ended:
        raise Refused(
            f"Loop {loop.id} has ended as {loop.state.kind}. Use `resume {loop.id}` first."
        )
    check_length(event.text)
    unread = sum(len(message.text) for message in loop.unread)
    if unread + loop.left_out.unread_characters > MAX_UNREAD_CHARACTERS:
        raise Refused(f"Loop {loop.id} has too much to read already. Wait for its next tick.")
    message = Message(
        number=loop.messages_ever + 1,
        sender=event.by,
        text=event.text,
        sent_at=event.sent_at or now,
        source=event.source,
        files=event.files,
        was_offered=event.text in loop.notes.choices,
    )
    # One that was missed while Treadle was down still takes its place in the order.
    messages = tuple(sorted((*loop.messages, message), key=lambda one: one.sent_at))
    loop = loop.but(messages=messages, messages_ever=message.number)
    return settle(loop, loop.state) if isinstance(loop.state, Waiting) else loop


def message_from(loop: Loop, source: str) -> Message | None:
    return next((message for message in loop.messages if message.source == source), None)


def edit(loop: Loop, event: Edited) -> Loop:
    old = message_from(loop, event.source)
    if old is None or old.text == event.text:
        return loop
    if event.text is None:
        return loop.but(messages=tuple(message for message in loop.messages if message != old))
    check_length(event.text)
    number = loop.messages_ever + 1 if old.read_in_tick is None else old.number
    new = old.but(text=event.text, number=number)
    messages = tuple(new if message == old else message for message in loop.messages)
    return loop.but(messages=messages, messages_ever=loop.messages_ever + 1)


def mark_read(loop: Loop, numbers: Collection[int], tick: int) -> Loop:
    messages = tuple(
        message.but(read_in_tick=tick)
        if message.read_in_tick is None and message.number in numbers
        else message
        for message in loop.messages
    )
    return loop.but(messages=messages)


def check_length(text: str) -> None:
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise Refused(
            f"That has {len(text):,} characters, and a message may have "
            f"{MAX_MESSAGE_CHARACTERS:,}. Attach it as a file instead."
        )
