from typing import Literal

from treadle_core.frozen import Frozen

Status = Literal["in-progress", "done", "blocked"]


class Notes(Frozen):
    """The state file, as the agent last left it."""

    text: str
    status: Status = "in-progress"
    question: str | None = None
    problem: str | None = None

    def gain_on(self, earlier: "Notes") -> bool:
        return bool(self._lines - earlier._lines)

    @property
    def _lines(self) -> set[str]:
        return {line.strip() for line in self.text.splitlines()} - {""}


class Message(Frozen):
    """Something that an operator told the loop."""

    sender: str
    text: str
    read_in_tick: int | None = None
