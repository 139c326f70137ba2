"""Takes a task list with checks, in whatever an operator writes, as steps of their own."""

from contextlib import suppress

from treadle_core.errors import Refused
from treadle_core.features.plan.state import MAX_STEPS, Step
from treadle_core.features.plan.task_lists import steps_in
from treadle_core.loop.events import Event, Say
from treadle_core.loop.model import Loop
from .revisions import keeping
from .state import AssistantState, Revise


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


def _together(old: tuple[Step, ...], new: tuple[Step, ...]) -> tuple[Step, ...]:
    """Tasks may share a title, so one never takes the place of another that has a check."""
    titles = {one.title for one in new}
    kept = (one for one in old if one.check or one.title not in titles)
    return tuple(dict.fromkeys([*kept, *new]))
