"""An operator's own changes to a request, a reply or a plan."""

from treadle_core.errors import Refused
from treadle_core.loop.events import Edited, Say
from treadle_core.loop.mailbox import edit, message_from, say
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Prepare, Queued
from treadle_core.loop.transitions import next_step
from treadle_core.units import usd
from .revisions import after_an_edit
from .state import Assist, AssistantSpec, AssistantState, Revise, asked_of, is_a_question

# Once an operator has given one of these, the assistant has no say in it.
OPERATORS_OWN = ("check", "max_ticks", "max_cost")


def is_assisting(loop: Loop) -> bool:
    return isinstance(loop.next_job, Assist) and not (loop.is_at_rest or loop.is_stopping)


def is_yet_to_be_tried(loop: Loop) -> bool:
    return loop[AssistantState].proposal is not None and loop.state == Queued(job=Prepare())


def revised(loop: Loop, event: Revise) -> Loop:
    """The assistant's last answer was about the plan as it was."""
    loop = loop.having(loop[AssistantState].but(answer=""))
    return next_step(edited_in_place(loop, event))


def edited_in_place(loop: Loop, event: Revise) -> Loop:
    state = loop[AssistantState]
    if event.max_cost is not None and event.max_cost <= loop.budget.spent:
        used = f"Planning has used {usd(loop.budget.spent)}, so that would leave nothing."
        raise Refused(used, about="max_cost")
    names = ("goal", "check", "steps", "max_ticks", "max_cost")
    changes = {name: value for name in names if (value := getattr(event, name)) is not None}
    edited = after_an_edit(state, state.proposal.but(**changes)) if state.proposal else state
    return untried(_with_own_options(loop, event).having(edited))


def _with_own_options(loop: Loop, event: Revise) -> Loop:
    asked, typed = asked_of(loop), event.model_dump(mode="json")
    assert asked
    own = {key: typed[key] for key in OPERATORS_OWN if typed[key]}
    asked = asked.but(options={**asked.options, **own})
    return loop.but(spec=loop.spec.having(AssistantSpec(asked=asked)))


def with_the_request_edited(loop: Loop, text: str | None) -> Loop | None:
    """A question that is over is still told to the assistant, as part of the conversation."""
    if not (is_a_question(loop) and (asked := asked_of(loop))):
        return None
    words = (text or "") if loop.has_ended else asked.text
    asked = asked.but(text=words, is_withdrawn=text is None)
    return loop.but(spec=loop.spec.having(AssistantSpec(asked=asked)))


def with_a_reply_edited(loop: Loop, edited: Edited) -> Loop | None:
    """The plan may have been made from the reply as it was."""
    old = message_from(loop, edited.source)
    if old is None or edited.text is None or edited.text == old.text:
        return None
    again = Say(by=old.sender, text=edited.text, source=old.source, files=old.files)
    return say(edit(loop, edited.but(text=None)), again, old.sent_at)


def untried(loop: Loop) -> Loop:
    """Its checks are run on the base again before it is shown."""
    loop = loop.having(loop[AssistantState].but(has_been_shown=False))
    return loop.but(baseline=None, checkpoint=None, check=None, trend=(), check_history=())
