"""How operators' messages and files reach the agent, and how its question comes back."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Message
from treadle_core.loop.outcomes import Ticked
from treadle_core.workspace.layout import Workspace
from .context import JobContext

RECENT_CHARACTERS = 8_000


def label(message: Message) -> str:
    return f"[message {message.number}]"


def attached(files: Iterable[str], workspace: Workspace) -> str:
    return "\n".join(f"Attached: {workspace.attachments / name}" for name in files)


def letters(messages: Iterable[Message], workspace: Workspace) -> str:
    return "\n\n".join(
        f"{label(message)}{' (new)' * (message.read_in_tick is None)} {message.text}\n"
        f"{attached(message.files, workspace)}".strip()
        for message in messages
    )


def lay_out_mail(loop: Loop, workspace: Workspace) -> None:
    workspace.attachments.mkdir(exist_ok=True)
    _archive(workspace).unlink(missing_ok=True)
    if older := _older(loop):
        _archive(workspace).write_text(f"{letters(older, workspace)}\n", encoding="utf-8")


def mail_for_prompt(loop: Loop, workspace: Workspace) -> str:
    older = {message.number for message in _older(loop)}
    recent = letters((m for m in loop.messages if m.number not in older), workspace)
    return (
        f"Earlier messages still hold: see {_archive(workspace)}\n\n{recent}" if older else recent
    )


def _older(loop: Loop) -> list[Message]:
    """Those that no longer fit in the prompt. An unread one always does."""
    room, older = RECENT_CHARACTERS, []
    for message in reversed(loop.messages):
        room -= len(message.text)
        if room < 0 and message.read_in_tick:
            older.append(message)
    return older[::-1]


def _archive(workspace: Workspace) -> Path:
    return workspace.attachments / f"earlier-messages-{workspace.path.name}.md"


class TickChannel:
    def __init__(self, ctx: JobContext) -> None:
        self._ctx = ctx
        self._given = {message.number: message for message in ctx.loop.unread}
        self._receipts: set[int] | None = None
        self._question: tuple[str, Sequence[str]] | None = None

    @property
    def has_asked(self) -> bool:
        return self._question is not None

    def new_mail(self) -> str | None:
        # After a question, mail is kept for the tick that gets the answer.
        inbox = [] if self.has_asked else self._ctx.folder.inbox()
        new = [message for message in inbox if message.number not in self._given]
        if not new:
            return None
        self._given |= {message.number: message for message in new}
        return f"The operator says:\n\n{letters(new, self._ctx.workspace)}"

    def require_receipts(self) -> Callable[[bytes], None]:
        receipts: set[int] = set()
        self._receipts = receipts

        def look_through(request: bytes) -> None:
            for number in self._given.keys() - receipts:
                if label(self._given[number]).encode() in request:
                    receipts.add(number)

        return look_through

    def ask(self, question: str, choices: Sequence[str]) -> None:
        self._question = (question, choices)

    def added_to(self, ticked: Ticked) -> Ticked:
        read = self._given if self._receipts is None else self._receipts
        notes = ticked.notes.asking(*self._question) if self._question else ticked.notes
        return ticked.but(notes=notes, messages_read=tuple(sorted(read)))
