"""The agent's notes, operators' messages, and the snapshots that a loop can go back to."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from treadle_core.frozen import Frozen
from treadle_core.text import head, one_line
from .evidence import Checkpoint, CheckRun, StepsRun

AgentStatus = Literal["in-progress", "done", "blocked"]

FRESH_HEADER = "---\nstatus: in-progress\n---\n"
MAX_QUESTION_CHARACTERS = 2_000
_SECTION = re.compile(r"(?m)^## +(\w+).*\n((?:(?:```.*\n(?:.*\n)*?```|(?!## )).*\n?)*+)")
MAX_CHOICES = 5
MAX_CHOICE_CHARACTERS = 200


class Notes(Frozen):
    """The state file, as the agent last left it."""

    text: str
    status: AgentStatus = "in-progress"
    question: str | None = None
    choices: tuple[str, ...] = ()
    problem: str | None = None
    title: str | None = None

    def asking(self, question: str, choices: Iterable[str]) -> "Notes":
        offered = dict.fromkeys(one_line(choice, MAX_CHOICE_CHARACTERS) for choice in choices)
        return self.but(
            status="blocked",
            question=head(question.strip(), MAX_QUESTION_CHARACTERS),
            choices=tuple(filter(None, offered))[:MAX_CHOICES],
        )

    @property
    def written(self) -> str:
        """Without the header, the headings and the quoted goal."""
        body = self.text.split("\n---\n", 1)[-1].split("\n")
        return "\n".join(line for line in body if line.strip() and not line.startswith(("#", ">")))

    @property
    def summary(self) -> str:
        """What the agent has to say of its work, in Markdown."""
        sections = {title.lower(): text.strip() for title, text in _SECTION.findall(self.text)}
        return sections.get("summary") or sections.get("progress") or self.written

    def gain_on(self, earlier: "Notes") -> bool:
        return bool(self._lines - earlier._lines)

    @property
    def _lines(self) -> set[str]:
        return {line.strip() for line in self.text.splitlines()} - {""}


class Account(NamedTuple):
    """What a loop's change is, in the words of its commit and its pull request."""

    title: str | None
    summary: str


class Snapshot(Frozen):
    """The code and the notes as they were after one tick. Tick 0 is the start."""

    tick: int
    checkpoint: Checkpoint
    notes: Notes
    check: CheckRun | None
    steps: StepsRun | None = None
    # Its metric, if the loop has one.
    value: Decimal | None = None
    # What led up to it, as in the loop's fields of these names.
    trend: tuple[int, ...] = ()
    check_history: tuple[str, ...] = ()


class Message(Frozen):
    """Something that an operator told the loop."""

    # Never used twice in a loop. An edit before the message is read gets a new one.
    number: int
    sender: str
    text: str
    sent_at: AwareDatetime
    # The chat message that it came from, if it did.
    source: str | None = None
    # Names in the loop's folder of attachments.
    files: tuple[str, ...] = ()
    # 0 stands for before the first.
    read_in_tick: int | None = None
    # It is one of the agent's choices, and so in the agent's words.
    was_offered: bool = False


class LeftOut(Frozen):
    """The earlier messages that a copy of a loop does not hold."""

    messages: int = 0
    unread: int = 0
    unread_characters: int = 0


def first_notes(goal: str) -> Notes:
    # Quoted, so that nothing in a goal can pass for a line of the header.
    quoted = "\n".join(f"> {line}" for line in head(goal, 2_000).splitlines())
    sections = f"## Goal\n{quoted}\n\n## Progress\n\n## Next Action\n\n## Notes\n"
    return Notes(text=f"{FRESH_HEADER}\n{sections}")
