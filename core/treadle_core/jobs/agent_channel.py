"""What passes between a working agent and its operator: messages in, and a question out."""

from collections.abc import Callable, Sequence

from treadle_core.jobs.context import JobContext
from treadle_core.jobs.messages import label, letters
from treadle_core.loop.outcomes import Ticked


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
        # After a question, mail is left unread: that is what wakes the loop again.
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
