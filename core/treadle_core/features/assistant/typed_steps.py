"""Takes a task list with checks, in whatever an operator writes, as steps of their own."""

from contextlib import suppress

from treadle_core.errors import Refused
from treadle_core.features.plan.state import MAX_STEPS, Step
from treadle_core.features.plan.task_lists import steps_in
from treadle_core.loop.events import Edited, Event, Say
from treadle_core.loop.mailbox import message_from
from treadle_core.loop.model import Loop
from treadle_core.loop.transitions import next_step
from .revisions import keeping
from .rules import untried
from .state import AssistantState, AwaitingAgreement, Revise


def steps_with_checks(message: str) -> tuple[Step, ...]:
    """A message is never refused for its task list, since it may only ask about one."""
    with suppress(Refused):
        steps = steps_in(message)
        return steps if len(steps) <= MAX_STEPS and any(one.check for one in steps) else ()
    return ()


def with_the_steps_in(event: Event, before: Loop, after: Loop) -> Loop:
    state = after[AssistantState]
    if isinstance(event, Say):
        own = _together(state.own_steps, steps_with_checks(event.text))
        return after.having(state.but(own_steps=own))
    if isinstance(event, Edited) and (old := message_from(before, event.source)):
        return _as_edited(after, steps_with_checks(old.text), steps_with_checks(event.text or ""))
    if not (isinstance(event, Revise) and event.goal and state.proposal):
        return after
    new_lines = {*event.goal.split("\n")} - {*before.spec.goal.split("\n")}
    if not any("check" in line.lower() for line in new_lines):
        return after
    known = steps_with_checks(before.spec.goal)
    typed = tuple(one for one in steps_in(event.goal) if one.check and one not in known)
    own = _together(state.own_steps, typed)
    proposal = state.proposal.but(steps=keeping(own, state.proposal.steps))
    return after.having(state.but(proposal=proposal, own_steps=own))


def _as_edited(loop: Loop, old: tuple[Step, ...], new: tuple[Step, ...]) -> Loop:
    state, gone = loop[AssistantState], {*old} - {*new}
    own = _together(tuple(one for one in state.own_steps if one not in gone), new)
    state = state.but(own_steps=own)
    if loop.has_ended or not (state.proposal and gone & {*state.proposal.steps}):
        return loop.having(state)
    steps = keeping(new, tuple(one for one in state.proposal.steps if one not in gone))
    loop = untried(loop.having(state.but(proposal=state.proposal.but(steps=steps))))
    return next_step(loop) if loop.waits_for(AwaitingAgreement) else loop


def _together(old: tuple[Step, ...], new: tuple[Step, ...]) -> tuple[Step, ...]:
    """Tasks may share a title, so one never takes the place of another that has a check."""
    titles = {one.title for one in new}
    kept = (one for one in old if one.check or one.title not in titles)
    return tuple(dict.fromkeys([*kept, *new]))
