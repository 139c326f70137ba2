"""Takes a task list with checks, in whatever an operator writes, as steps of their own."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from treadle_core.errors import Refused
from treadle_core.features.plan.state import MAX_STEPS, Step
from treadle_core.features.plan.task_lists import (
    has_an_open_task,
    steps_if_checked,
    steps_typed,
    ticked_in,
    without_tasks,
)
from treadle_core.loop.events import Edited, Event, Say
from treadle_core.loop.mailbox import message_from
from treadle_core.loop.model import Loop
from treadle_core.loop.transitions import next_step
from .operator_edits import untried
from .revisions import keeping, without_spare_tests
from .state import AssistantState, AwaitingAgreement, Revise

_OF_A_TASK = re.compile(r"(?i)check|\[.?\]")


def typed_in(
    message: str, read: Callable[[str], tuple[Step, ...]] = steps_if_checked
) -> tuple[Step, ...]:
    try:
        steps = read(message)
    except Refused as refusal:
        raise Refused(f"{refusal} To only ask about a list, put it in a code fence.") from None
    if len(steps) > MAX_STEPS:
        raise Refused(f"That list has {len(steps):,} tasks, and {MAX_STEPS} is the most.")
    return steps


def with_the_steps_in(event: Event, before: Loop, after: Loop) -> Loop:
    if isinstance(event, Say) or (isinstance(event, Edited) and message_from(before, event.source)):
        return _after_a_reply(after, event)
    if not (isinstance(event, Revise) and event.goal and after[AssistantState].proposal):
        return after
    if not any(map(_OF_A_TASK.search, _changed_lines(before.spec.goal, event.goal))):
        return after
    if not without_tasks(event.goal, ticked_in(event.goal)):
        why = "That would be the whole goal."
        raise Refused(f"{why} To drop a step, send it as a reply, or with `say`.", about="goal")
    known, typed = tuple[Step, ...](), steps_typed(event.goal)
    # The assistant may have written that goal.
    with suppress(Refused):
        known = steps_typed(before.spec.goal)
    ticked = ticked_in(event.goal) - ticked_in(before.spec.goal)
    gone = {*known, *_named(after[AssistantState], ticked)} - {*typed}
    return _with_own_steps(after, gone, tuple(one for one in typed if one not in known))


def _named(state: AssistantState, names: set[str]) -> set[Step]:
    steps = (*state.own_steps, *(state.proposal.steps if state.proposal else ()))
    return {one for one in steps if one.name in names}


def _refuse_an_unknown_title(state: AssistantState, names: set[str]) -> None:
    if state.proposal and names - {one.name for one in _named(state, names)}:
        titles = ", ".join(f"“{one.title[:80]}”" for one in state.proposal.steps) or "none"
        why = "That reply was not taken, since it ticks a title that no step has."
        raise Refused(f"{why} The steps are: {titles}.")


def _changed_lines(old: str, new: str) -> set[str]:
    return {*old.split("\n")} ^ {*new.split("\n")}


def _after_a_reply(loop: Loop, event: Say | Edited) -> Loop:
    state, text = loop[AssistantState], event.without_options or event.text or ""
    dropped = _named(state, ticked_in(text))
    if not has_an_open_task(text):
        _refuse_an_unknown_title(state, ticked_in(text))
    read = steps_typed if state.proposal else steps_if_checked
    new = typed_in(text, read) if has_an_open_task(text) or not dropped else ()
    gone = {*state.steps_of_replies.get(event.source or "", ()), *dropped} - {*new}
    if event.source and (new or gone):
        state = state.but(steps_of_replies={**state.steps_of_replies, event.source: new})
        loop = loop.having(state)
    if loop.has_ended or not (state.proposal and gone & {*state.proposal.steps}):
        own = _own_steps(state, gone, new)
        return loop.having(state.but(own_steps=own))
    loop = untried(_without_tasks(_with_own_steps(loop, gone, new), ticked_in(text)))
    return next_step(loop) if loop.waits_for(AwaitingAgreement) else loop


def _with_own_steps(loop: Loop, gone: set[Step], new: tuple[Step, ...]) -> Loop:
    state = loop[AssistantState]
    assert state.proposal
    own = _own_steps(state, gone, new)
    steps = tuple(one for one in keeping(own, state.proposal.steps) if one not in gone)
    proposal = without_spare_tests(state.proposal.but(steps=steps), state.proposal)
    return loop.having(state.but(proposal=proposal, own_steps=own))


def _without_tasks(loop: Loop, names: set[str]) -> Loop:
    """The goal may list the steps too."""
    state = loop[AssistantState]
    assert state.proposal
    goal = without_tasks(state.proposal.goal, names) or state.proposal.goal
    passages = tuple(filter(None, (without_tasks(one, names) for one in state.own_passages)))
    revised = state.but(proposal=state.proposal.but(goal=goal), own_passages=passages)
    return loop.having(revised) if names else loop


def _own_steps(state: AssistantState, gone: set[Step], new: tuple[Step, ...]) -> tuple[Step, ...]:
    return tuple(one for one in _together(state.own_steps, new) if one not in gone)


def _together(old: tuple[Step, ...], new: tuple[Step, ...]) -> tuple[Step, ...]:
    """A task corrects the one with its title, unless several share that. It takes no check away."""
    before, now = (Counter(one.name for one in steps if one.check) for steps in (old, new))
    new = tuple(one for one in new if one.check or not before[one.name])
    corrections = {one.name: one for one in new}

    def corrected(step: Step) -> Step:
        is_alone = before[step.name] == now[step.name] == 1 if step.check else True
        return corrections.get(step.name, step) if is_alone else step

    kept = map(corrected, old)
    return tuple(dict.fromkeys([*kept, *new]))
