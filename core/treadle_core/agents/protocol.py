from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, Protocol

from treadle_core.learning.knowledge import Knowledge
from treadle_core.loop.budget import Cost
from treadle_core.loop.family import ChildRequest
from treadle_core.loop.outcomes import AgentEnd, OutOfMoney
from treadle_core.sandbox.cell import Cell
from treadle_core.sandbox.transcript import Transcript
from treadle_core.workspace.places import Workspace


class Prompt(NamedTuple):
    # The same in every tick of a loop, so that a provider can cache it.
    standing: str
    current: str

    def __str__(self) -> str:
        return f"{self.standing}\n{self.current}"


class Purse(Protocol):
    def charge(self, usd: Decimal, *, metered: bool) -> None: ...

    @property
    def cost(self) -> Cost | None: ...

    def pledging(self, estimate: Callable[[], Decimal]) -> AbstractAsyncContextManager[None]:
        """Wraps one request to a model."""

    def refusal(self) -> OutOfMoney | None:
        """Why nothing more may be spent, if that is so."""


class Exchange(Protocol):
    """A tick's line to the outside, for agents that can use one while they work."""

    @property
    def has_asked(self) -> bool: ...

    @property
    def may_have_children(self) -> bool: ...

    def new_mail(self) -> str | None:
        """The operator's messages that the agent has not been given yet."""

    def require_receipts(self) -> Callable[[bytes], None]:
        """From now on a message counts as read only once the returned function is shown it."""

    def ask(self, question: str, choices: Sequence[str]) -> None: ...

    def start_child(self, request: ChildRequest) -> None:
        """Raises `Refused` with words for the agent."""


@dataclass(frozen=True)
class Shift:
    """All that an agent is given for one run."""

    prompt: Prompt
    model: str | None
    limit: timedelta
    cell: Cell
    workspace: Workspace
    # Out of the agent's reach.
    private: Path
    transcript: Transcript
    purse: Purse
    # Only the worker has one.
    exchange: Exchange | None
    # What operators attached, which the agent may read.
    attachments: Path
    knowledge: Knowledge


class Agent(Protocol):
    def work(self, shift: Shift) -> AgentEnd:
        """Run to the end, charging the purse. Raises `CutShort` if the job is told to end."""

    def settle_up(self, workspace: Workspace, purse: Purse) -> None:
        """Charge what a run that was cut short may still owe."""
