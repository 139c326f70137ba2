"""How operators' messages and files are put before the agent."""

from collections.abc import Iterable
from pathlib import Path

from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Message
from treadle_core.workspace.layout import Workspace

RECENT_CHARACTERS = 8_000


def label(message: Message) -> str:
    return f"[message {message.number}]"


def attached(files: Iterable[str], workspace: Workspace) -> str:
    return "\n".join(f"Attached: {workspace.attachments / name}" for name in files)


def letters(messages: Iterable[Message], workspace: Workspace) -> str:
    return "\n\n".join(
        f"{label(message)}{'' if message.read_in_tick else ' (new)'} {message.text}\n"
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
