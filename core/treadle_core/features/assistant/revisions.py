"""What a plan keeps when it is revised: all that an operator has written, and no spare test."""

import re
from itertools import filterfalse

from treadle_core.features.plan.state import AcceptanceTest, Step, stem_of
from .edited_text import own_passages
from .state import AssistantState, Proposal


def after_a_proposal(state: AssistantState, new: Proposal) -> Proposal:
    if state.proposal and new.goal == state.drafted_goal:
        new = new.but(goal=state.proposal.goal)
    lost = [one for one in state.own_passages if one not in new.goal]
    steps = keeping(state.own_steps, new.steps)
    # A reply may have asked for another order. Then the assistant lists them all.
    is_ordered_anew = state.proposal and {one.name for one in state.own_steps} <= {
        one.name for one in new.steps
    }
    steps = steps if is_ordered_anew else _in_the_order_of(state.own_steps, steps)
    new = new.but(goal="\n\n".join([new.goal, *lost]), steps=steps)
    return without_spare_tests(new, state.proposal)


def after_an_edit(state: AssistantState, edited: Proposal) -> AssistantState:
    """Whatever the assistant did not draft is the operator's own."""
    old, names = state.proposal, {step.name for step in state.own_steps}
    assert old
    drafted = {one for one in old.steps if one.name not in names}
    return state.but(
        proposal=without_spare_tests(edited, old),
        own_steps=tuple(one for one in edited.steps if one not in drafted),
        own_passages=own_passages(old.goal, state.own_passages, edited.goal),
    )


def keeping(own: tuple[Step, ...], proposed: tuple[Step, ...]) -> tuple[Step, ...]:
    """An operator's step takes the place of the one with its title or check, or else comes last.

    One that has no check may be given one.
    """
    steps = [*proposed]
    for step in (one for one in own if one not in proposed):
        free = [place for place, one in enumerate(steps) if one not in own]
        namesakes = [place for place in free if steps[place].name == step.name]
        reworded = [place for place in free if step.check and steps[place].check == step.check]
        if not (places := namesakes or reworded):
            steps.append(step)
        elif step.check:
            steps[places[0]] = step
    return tuple(steps)


def _in_the_order_of(own: tuple[Step, ...], steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The assistant's steps stay in their places."""
    names = [one.name for one in own]

    def place(step: Step) -> int:
        return own.index(step) if step in own else names.index(step.name)

    ordered = iter(sorted((one for one in steps if one.name in names), key=place))
    return tuple(next(ordered) if one.name in names else one for one in steps)


def without_spare_tests(new: Proposal, old: Proposal | None) -> Proposal:
    """A step that is dropped takes along the acceptance tests that only it named."""
    if old is None:
        return new
    names, earlier = {step.name for step in new.steps}, {step.check for step in old.steps}
    dropped = [step.check for step in old.steps if step.check and step.name not in names]
    added = [step.check for step in new.steps if step.check and step.check not in earlier]
    staying = _words(" ".join(filter(None, [new.check, *(step.check for step in new.steps)])))

    def is_spare(test: AcceptanceTest) -> bool:
        stem = stem_of(test.path)
        naming = [check for check in dropped if stem in _words(check) - staying]
        is_taken_over = any(_may_select(test, one, was) for one in added for was in naming)
        return bool(naming) and not is_taken_over

    return new.but(acceptance_tests=tuple(filterfalse(is_spare, new.acceptance_tests)))


def _may_select(test: AcceptanceTest, check: str, was: str) -> bool:
    """As `pytest -k refund` may, where `pytest test_refunds.py` was."""
    if check.split()[:1] != was.split()[:1]:
        return False
    terms = (word for word in _words(check) - _words(was) if not word.startswith("-"))
    return all(term in f"{test.path} {test.text}" for term in terms)


def _words(command: str) -> set[str]:
    return {*re.findall(r"[\w-]+", command)}
