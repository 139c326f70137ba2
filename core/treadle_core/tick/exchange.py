"""What passes between a working agent and the outside: mail, a question, child loops."""

from collections.abc import Callable, Sequence

from treadle_core.loop.family import ChildRequest, why_no_child
from treadle_core.loop.outcomes import Ticked
from treadle_core.refusal import Refused
from treadle_core.tick.context import Context
from treadle_core.tick.mail import label, letters


class TickExchange:
    def __init__(self, job: Context) -> None:
        self._job = job
        self._given = {message.number: message for message in job.loop.unread}
        self._receipts: set[int] | None = None
        self._question: tuple[str, Sequence[str]] | None = None

    @property
    def has_asked(self) -> bool:
        return self._question is not None

    @property
    def may_have_children(self) -> bool:
        return self._job.loop.parent is None

    def new_mail(self) -> str | None:
        # After a question, mail is left unread: that is what wakes the loop again.
        inbox = [] if self.has_asked else self._job.folder.inbox()
        new = [message for message in inbox if message.number not in self._given]
        if not new:
            return None
        self._given |= {message.number: message for message in new}
        return f"The operator says:\n\n{letters(new, self._job.workspace)}"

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

    def start_child(self, request: ChildRequest) -> None:
        asked_so_far = len(self._job.folder.child_requests())
        if why_not := why_no_child(self._job.loop, request, asked_so_far, self._job.journal.left):
            raise Refused(why_not)
        self._job.folder.request_child(request)

    def added_to(self, ticked: Ticked) -> Ticked:
        read = self._given if self._receipts is None else self._receipts
        notes = ticked.notes.asking(*self._question) if self._question else ticked.notes
        return ticked.but(notes=notes, messages_read=tuple(sorted(read)))
