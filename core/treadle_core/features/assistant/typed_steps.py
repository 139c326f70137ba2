"""Takes a task list with checks, in whatever an operator writes, as steps of their own."""

from collections import Counter
from contextlib import suppress

from treadle_core.errors import Refused
from treadle_core.features.plan.state import MAX_STEPS, Step
from treadle_core.features.plan.task_lists import steps_if_checked, steps_in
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
    known, changed = (
        steps_with_checks(before.spec.goal),
        _changed_lines(before.spec.goal, event.goal),
    )
    if not any("check" in line.lower() for line in changed):
        return after
    typed = steps_if_checked(event.goal)
    new = tuple(one for one in typed if one.check and one not in known)
    return _with_own_steps(after, {*known} - {*typed}, new)


def _changed_lines(old: str, new: str) -> set[str]:
    return {*old.split("\n")} ^ {*new.split("\n")}


def _as_edited(loop: Loop, old: tuple[Step, ...], new: tuple[Step, ...]) -> Loop:
    state, gone = loop[AssistantState], {*old} - {*new}
    if loop.has_ended or not (state.proposal and gone & {*state.proposal.steps}):
        own = _together(tuple(one for one in state.own_steps if one not in gone), new)
        return loop.having(state.but(own_steps=own))
    loop = untried(_with_own_steps(loop, gone, new))
    return next_step(loop) if loop.waits_for(AwaitingAgreement) else loop


def _with_own_steps(loop: Loop, gone: set[Step], new: tuple[Step, ...]) -> Loop:
    state = loop[AssistantState]
    assert state.proposal
    own = _together(tuple(one for one in state.own_steps if one not in gone), new)
    steps = tuple(one for one in keeping(own, state.proposal.steps) if one not in gone)
    return loop.having(state.but(proposal=state.proposal.but(steps=steps), own_steps=own))


def _together(old: tuple[Step, ...], new: tuple[Step, ...]) -> tuple[Step, ...]:
    """A task corrects the one with its title, unless several share that."""
    before, now = (Counter(one.title for one in steps if one.check) for steps in (old, new))
    titles = {one.title for one in new}
    kept = (
        one
        for one in old
        if not (before[one.title] == now[one.title] == 1 if one.check else one.title in titles)
    )
    return tuple(dict.fromkeys([*kept, *new]))
