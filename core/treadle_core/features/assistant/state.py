"""A request that is still being talked over, and what the assistant has made of it."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import ClassVar, Literal, Self

from pydantic import AwareDatetime, Field, JsonValue

from treadle_core.features.plan.state import AcceptanceTest, Step
from treadle_core.frozen import Frozen
from treadle_core.loop.events import Control
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.outcomes import AgentEnd, Failed, Outcome
from treadle_core.loop.spec import Heir, SpecPart
from treadle_core.loop.states import QueuedJob, Reason
from treadle_core.loop.traits import Traits


class Asked(Frozen):
    """What the operator typed."""

    text: str
    # Those of the request, from which the spec is made again for each proposal.
    options: dict[str, JsonValue]
    wants_a_plan: bool
    # Its author has deleted the message.
    is_withdrawn: bool = False


class AssistantSpec(SpecPart):
    # None once an operator has agreed.
    asked: Asked | None = None
    # Then, the request and the replies that the plan was made from.
    planned_from: tuple[str, ...] = ()
    # The branch of an earlier loop that it starts from.
    builds_on: str | None = None

    def left_to(self, heir: Heir) -> Self:
        return self.but(asked=None) if heir.has_the_same_goal else type(self)()


class Proposal(Frozen):
    goal: str
    check: str | None = None
    steps: tuple[Step, ...] = ()
    acceptance_tests: tuple[AcceptanceTest, ...] = ()
    # The assistant wrote these too, and the worker does not get them.
    dropped_files: tuple[str, ...] = ()
    max_ticks: int | None = None
    max_cost: Decimal | None = None


class AssistantState(LoopPart):
    answer: str = ""
    # The job that gave it.
    answered_in: int = 0
    proposal: Proposal | None = None
    # Whether a post has shown it, as it is now.
    has_been_shown: bool = False
    # The one that was shown before it.
    earlier: Proposal | None = Field(None, alias="replaced_proposal")
    earlier_project: str | None = None
    # The numbers of the messages that the proposal was made from.
    taken_in: tuple[int, ...] = ()
    # The steps, and the passages of the goal, that an operator has written.
    own_steps: tuple[Step, ...] = ()
    own_passages: tuple[str, ...] = ()
    # The names of the steps that an operator has taken out.
    removed_steps: tuple[str, ...] = ()
    # As the assistant last worded it.
    drafted_goal: str | None = None
    # Those that each reply has listed, by its source, in case it is edited.
    steps_of_replies: dict[str, tuple[Step, ...]] = Field(default_factory=dict)
    # The project that the assistant or an operator has named since.
    project: str | None = Field(None, alias="named_project")
    agreed_by: str | None = None
    agreed_at: AwareDatetime | None = None

    def traits(self, loop: Loop, so_far: Traits) -> Traits:
        return so_far._replace(is_proposed=True) if asked_of(loop) else so_far


def asked_of(loop: Loop) -> Asked | None:
    return loop.spec[AssistantSpec].asked


def is_a_question(loop: Loop) -> bool:
    """No plan has come of it."""
    return asked_of(loop) is not None and loop[AssistantState].proposal is None


def branch_underneath(loop: Loop) -> str | None:
    if (asked := asked_of(loop)) is None:
        return loop.spec[AssistantSpec].builds_on
    named = None if loop[AssistantState].project else asked.options.get("base")
    return named if isinstance(named, str) and named.startswith("treadle/") else None


def can_be_edited(loop: Loop) -> bool:
    """Its plan waits, or could not be tried on the base."""
    has_failed = isinstance(loop.state, Failed) and loop[AssistantState].proposal is not None
    return has_failed or loop.waits_for(AwaitingAgreement)


def began_work_at(loop: Loop) -> datetime:
    return loop[AssistantState].agreed_at or loop.created_at


def hears_every_reply(loop: Loop) -> bool:
    """In a thread that people had before, only a mention is for Treadle."""
    origin = loop.origin
    return (
        origin.thread is None or origin.is_its_own_thread or (origin.channel or "").startswith("D")
    )


class Assist(QueuedJob):
    kind: Literal["assist"] = "assist"
    role = "assistant"
    time_limit = timedelta(minutes=10)
    has_team_tools = is_interactive = True


class Assisted(Outcome):
    kind: Literal["assisted"] = "assisted"
    ran_an_agent = True
    end: AgentEnd
    answer: str = ""
    proposal: Proposal | None = None
    # Another than the one that it was given.
    project: str | None = None
    # It has work to propose, and does not know for which of these.
    choices: tuple[str, ...] = ()
    output: str = ""
    messages_read: tuple[int, ...] = ()


class AwaitingAgreement(Reason):
    kind: Literal["plan"] = "plan"
    ends_with_a_message = True
    can_be_resumed: ClassVar[bool] = False


class Revise(Control):
    """An operator's own changes to a plan. None leaves a part as it is."""

    kind: Literal["revise"] = "revise"
    goal: str | None = None
    check: str | None = None
    steps: tuple[Step, ...] | None = None
    max_ticks: int | None = None
    max_cost: Decimal | None = None
