"""From a question to its answer, and from a request to a plan that an operator starts."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from treadle_core.errors import Refused
from treadle_core.loop.events import Approve, Edited, Event, Pause, Reject, Resume, Rewind, Stop
from treadle_core.loop.hooks import Notice, Rules
from treadle_core.loop.mailbox import mark_read
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.operator_actions import stop
from treadle_core.loop.outcomes import Crashed, Failed, Outcome, OutOfMoney, Prepared, Returned
from treadle_core.loop.records import Streaks
from treadle_core.loop.states import Done, Exhausted, Prepare, QueuedJob, Stopped
from treadle_core.loop.transitions import ask, hold, next_step, provider_hold, queue, rest, wait
from .operator_edits import (
    OPERATORS_OWN,
    edited_in_place,
    is_assisting,
    is_yet_to_be_tried,
    revised,
    untried,
    with_a_reply_edited,
    with_the_request_edited,
)
from .revisions import after_a_proposal
from .state import (
    Asked,
    Assist,
    AssistantSpec,
    AssistantState,
    Assisted,
    AwaitingAgreement,
    Proposal,
    Revise,
    asked_of,
    branch_underneath,
    can_be_edited,
)

# What a loop knows from running a plan's checks on the base.
TRIED_OUT = ("baseline", "checkpoint", "check", "trend", "check_history")
WHICH_PROJECT = "Which project is this for?"


class AssistantRules(Rules):
    def handle(self, loop: Loop, event: Event) -> Loop | None:
        is_awaited = loop.waits_for(AwaitingAgreement)
        match event:
            case Approve(by=by) if is_awaited:
                return _agreed(loop, by)
            case Reject(by=by) if is_awaited:
                return rest(loop, Stopped(by=by))
            case Reject(by=by) if asked_of(loop) and not loop.is_at_rest:
                return stop(loop, Stop(by=by))
            case Revise() if can_be_edited(loop) or is_yet_to_be_tried(loop):
                return revised(loop, event)
            case Resume() if loop[AssistantState].proposal and (event.max_cost or event.max_ticks):
                limits = Revise(by=event.by, max_cost=event.max_cost, max_ticks=event.max_ticks)
                funded = loop.but(budget=event.applied_to(loop.budget), will_pause=False)
                return revised(funded, limits) if loop.is_at_rest else self.handle(loop, limits)
            case Revise(goal=None, steps=None) if is_assisting(loop):
                return edited_in_place(loop, event)
            case Revise() | Approve() if asked_of(loop) and not loop.is_at_rest:
                raise Refused(
                    f"That was not taken, since the plan of {loop.id} is not ready. "
                    f"Send it again after `treadle watch {loop.id}`."
                    if loop.origin.channel is None
                    else "That was not taken, since the assistant is at work. Send it again after."
                )
            case Revise():
                raise Refused(f"Loop {loop.id} has no plan that waits to be started.")
            case Resume() | Pause() if is_awaited:
                raise Refused(
                    f"The plan of {loop.id} waits to be started. `approve {loop.id}` does that."
                )
            case Resume() if asked_of(loop) and isinstance(loop.state, Done):
                raise Refused("That was a question, and it has been answered. Just ask again.")
            case Edited() if event.source == f"{loop.origin.channel}:{loop.origin.message}":
                return with_the_request_edited(loop, event.text)
            case Edited() if loop[AssistantState].proposal and not loop.has_ended:
                return with_a_reply_edited(loop, event)
            case Rewind() if asked_of(loop):
                raise _not_started(loop)
        return None

    def before_start(self, loop: Loop) -> Loop | None:
        if asked_of(loop) is None:
            return None
        if loop.unread or loop[AssistantState].proposal is None:
            has_money = loop.budget.left > 0
            return queue(loop, Assist()) if has_money else rest(loop, Exhausted(limit="cost"))
        return wait(loop, AwaitingAgreement()) if loop.baseline else queue(loop, Prepare())

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        if isinstance(outcome, Assisted):
            return _after_assisting(loop, outcome, now)
        if (
            isinstance(outcome, Failed)
            and outcome.cause == "check"
            and loop[AssistantState].proposal
        ):
            how = "Edit" if loop.origin.channel else f"`edit {loop.id} --check CMD`"
            advice = f"A check must be a shell command. {how} corrects the plan."
            return rest(loop, outcome.but(detail=f"{outcome.detail} {advice}"))
        is_tried_out = asked_of(loop) and isinstance(outcome, Prepared)
        return next_step(loop) if is_tried_out else None

    def snapshot(self, loop: Loop, snapshot: Snapshot, *, is_present: bool) -> Snapshot:
        if asked_of(loop):
            raise _not_started(loop)
        return snapshot

    def notices(self, before: Loop, after: Loop) -> Iterator[Notice]:
        """The last post of a loop that ends with its answer has it."""
        old, new = before[AssistantState], after[AssistantState]
        if new.answer and new.answered_in != old.answered_in and not isinstance(after.state, Done):
            yield "answer"


def with_answer(loop: Loop, answer: str) -> Loop:
    return loop.having(loop[AssistantState].but(answer=answer, answered_in=loop.jobs))


def without_a_new_plan(loop: Loop) -> Loop:
    goes_on = loop.unread or loop[AssistantState].proposal
    return next_step(loop) if goes_on else rest(loop, Done(evidence="answered"))


def _after_assisting(loop: Loop, assisted: Assisted, now: datetime) -> Loop:
    if pause := provider_hold(loop, assisted.end, now):
        return hold(loop, pause, then=Assist())
    if assisted.end == OutOfMoney(daily=True):
        return next_step(loop)
    state = loop[AssistantState]
    if assisted.project and not assisted.proposal and state.project is None:
        return next_step(loop.having(state.but(project=assisted.project, proposal=None)))
    if not (assisted.answer or assisted.proposal or assisted.choices):
        if state.proposal is None:
            return _without_an_answer(loop, assisted)
        again = "It has changed nothing in the plan. Reply to try again."
        assisted = assisted.but(answer=f"{_why_there_is_no_answer(assisted)} {again}")
    loop = with_answer(mark_read(loop, assisted.messages_read, 0), assisted.answer)
    if assisted.choices:
        return next_step(loop) if loop.unread else ask(loop, WHICH_PROJECT, assisted.choices)
    # Steps that an operator has listed need no word from the assistant.
    listed = state.own_steps and (state.proposal or Proposal(goal=loop.spec.goal))
    if not (draft := assisted.proposal or listed):
        return without_a_new_plan(loop)
    project = (assisted.project if assisted.proposal else None) or state.project
    asked, old = asked_of(loop), state.proposal
    own = {
        key: getattr(old, key) for key in OPERATORS_OWN if old and asked and key in asked.options
    }
    if old and asked:
        loop = with_answer(loop, f"{assisted.answer}\n\n{_on_own_limits(draft, asked)}".strip())
    proposal = after_a_proposal(state, draft.but(**own))
    if (proposal, project) == (state.proposal, state.project):
        return without_a_new_plan(loop)
    taken_in = (*state.taken_in, *assisted.messages_read)
    drafted = assisted.proposal.goal if assisted.proposal else state.drafted_goal
    proposed = loop[AssistantState].but(
        proposal=proposal, project=project, taken_in=taken_in, drafted_goal=drafted
    )
    return next_step(untried(loop.having(proposed)))


def _on_own_limits(draft: Proposal, asked: Asked) -> str:
    """A reply may have asked for others in words."""
    others = [
        f"--{key.replace('_', '-')} {drafted}"
        for key, drafted in (("max_cost", draft.max_cost), ("max_ticks", draft.max_ticks))
        if drafted and drafted != Decimal(str(asked.options.get(key, drafted)))
    ]
    how = f"To take the assistant's, reply `{' '.join(others)}`."
    return f"The limits that you set yourself still stand. {how}" * bool(others)


def _why_there_is_no_answer(assisted: Assisted) -> str:
    match end := assisted.end:
        case Crashed() | Failed():
            why = end.detail
        case OutOfMoney():
            why = "It reached the limit that a question has."
        case _:
            why = "It said nothing." if isinstance(end, Returned) else "It ran out of time."
    return f"The assistant gave no answer. {why}"


def _without_an_answer(loop: Loop, assisted: Assisted) -> Loop:
    end, detail = assisted.end, _why_there_is_no_answer(assisted)
    if isinstance(end, OutOfMoney):
        return rest(loop, Exhausted(limit="cost"))
    failed = Failed(cause="agent", detail=detail, output=assisted.output)
    return rest(loop, end if isinstance(end, Failed) else failed)


def _agreed(loop: Loop, by: str) -> Loop:
    """What was said about it and led to no new plan is left as messages to the worker."""
    asked, taken_in = asked_of(loop), loop[AssistantState].taken_in
    assert asked
    said = (asked.text, *(one.text for one in loop.messages if one.number in taken_in))
    planned_from = tuple(one for one in said if one not in loop.spec.goal)
    agreed = AssistantSpec(planned_from=planned_from, builds_on=branch_underneath(loop))
    left = tuple(one for one in loop.messages if one.number not in taken_in)
    loop = loop.but(spec=loop.spec.but(files=loop.files).having(agreed), messages=left)
    return next_step(loop.but(streaks=Streaks()).having(AssistantState(agreed_by=by)))


def _not_started(loop: Loop) -> Refused:
    return Refused(f"Loop {loop.id} was never started, so it has no work to go back to.")
