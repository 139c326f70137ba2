"""A question and its answer, and a plan that waits for an operator."""

from collections.abc import Iterator

from treadle_core.features.assistant.state import (
    Assist,
    AssistantState,
    Assisted,
    AwaitingAgreement,
    asked_of,
    branch_underneath,
    hears_every_reply,
)
from treadle_core.features.plan.missing_checks import cannot_run
from treadle_core.features.plan.state import PlanSpec
from treadle_core.loop.model import Loop
from treadle_core.store.reader import JobRecord
from treadle_core.text import one_line
from treadle_core.units import count, usd
from treadle_core.workspace.shell_scripts import command_line, means_none
from . import plan, shipping
from .buttons import decide, decisions
from .hooks import (
    HAND,
    NOTICES,
    Status,
    WaitView,
    cost_of,
    describe_job,
    describe_outcome,
    describe_wait,
)
from .parts import Aside, Buttons, Code, Line, Part, Strong, View
from .prose import prose

_GETS_THE_REPLIES = "The agent also gets your replies, but where they differ, the plan holds."
_PARTS = {
    "goal": "the goal is reworded",
    "acceptance_tests": "the acceptance tests differ",
    "max_cost": "it may now spend {cost}",
    "max_ticks": "it may now take {ticks}",
}


@describe_job.register
def _(job: Assist, loop: Loop) -> tuple[str, str]:
    title = "Revising the plan" if loop[AssistantState].proposal else "Looking into it"
    return title, where(loop)


@describe_outcome.register
def _(outcome: Assisted, record: JobRecord, loop: Loop) -> str:
    what = "a plan" if outcome.proposal else "an answer" if outcome.answer else "no answer"
    what = f"turns to {outcome.project}" if outcome.project and not outcome.proposal else what
    return f"Assistant · {what} · {cost_of(record)}"


@describe_wait.register
def _(reason: AwaitingAgreement, loop: Loop) -> WaitView:
    buttons = (
        decide(loop, "Start", "approve"),
        decide(loop, "Edit", "edit"),
        decide(loop, "Cancel", "reject"),
    )
    why = where(loop) if loop.origin.channel else "nothing starts until you approve it"
    return WaitView(
        Status(HAND, "Here is a plan", why),
        _proposal(loop),
        buttons,
        "Type `yes` to start, `no` to cancel, or what you would change:",
    )


def where(loop: Loop) -> str:
    return f"in {loop.spec.project.name}" if loop.spec.project else "with no project"


def question_of(loop: Loop) -> str:
    return asked.text if (asked := asked_of(loop)) else loop.spec.goal


def answer(loop: Loop) -> Iterator[Part]:
    yield from prose(loop[AssistantState].answer, f"{loop.id}-answer.md")
    if (asked := asked_of(loop)) and asked.wants_a_plan and loop.has_ended:
        yield Aside(("The assistant made no plan, so nothing was started.",))


def answer_post(loop: Loop) -> View:
    return View("Treadle has answered", tuple(answer(loop)) or (Line("(No words.)"),))


def has_kept_its_plan(loop: Loop) -> bool:
    """The assistant has just answered, and the plan that waits is the one that was posted."""
    state = loop[AssistantState]
    has_answered = state.answered_in == loop.jobs
    return loop.waits_for(AwaitingAgreement) and has_answered and state.has_been_shown


def same_plan_post(loop: Loop) -> View:
    parts = (
        Line(f"The plan above is unchanged. {_GETS_THE_REPLIES}"),
        *([Line(f"{used}.")] if (used := _used_by_planning(loop)) else ()),
        Buttons(decisions(loop)),
    )
    return View("The plan is unchanged", parts)


def _proposal(loop: Loop) -> Iterator[Part]:
    spec, budget = loop.spec, loop.budget
    if loop.origin.channel is None:
        yield from answer(loop)
    if loop.origin.channel is None and has_kept_its_plan(loop):
        yield Aside((f"The plan is unchanged. {_GETS_THE_REPLIES}",))
    elif changes := ", ".join(_changes(loop)):
        yield Aside((f"Since the last plan: {changes}.",))
    yield from prose(spec.goal, f"{loop.id}-goal.md", 2_000)
    yield Line("\n", Strong("Done means" if spec[PlanSpec].steps else "No steps"))
    yield from plan.proposed(loop)
    proposal = loop[AssistantState].proposal
    if proposal and (dropped := one_line(", ".join(proposal.dropped_files), 300)):
        yield Aside((f"The assistant's other changes were thrown away: {dropped}",))
    if own := loop[AssistantState].own_steps:
        titles = one_line(", ".join(step.title for step in own), 300)
        way = "press Edit" if loop.origin.channel else "reply with “- [x]” and its title"
        how = f"To drop one, {way}."
        yield Aside(
            (f"Your own steps, which the assistant must keep: {titles.rstrip('.')}. {how}",)
        )
    yield from _at_the_end(loop)
    yield from failures_underneath(loop)
    limits = f"at most {usd(budget.max_cost)} and {count(budget.max_ticks, 'tick')} (agent runs)"
    used = _used_by_planning(loop)
    yield Line("\n", Strong("Budget"), f"  {limits}", used and f". {used}")
    if _was_lowered(loop):
        yield Aside(("The assistant asked for more, and this is the most that Treadle allows.",))
    yield Line(Strong("Where"), f"  {where(loop)}{_start(loop)}", shipping.intent(loop))
    if files := ", ".join(name.partition("-")[2] for name in loop.files):
        yield Line(Strong("Your files"), f"  {files}")
    revise = f'Revise: treadle say {loop.id} "what to change"'
    how = "in its thread" if hears_every_reply(loop) else "here, mentioning Treadle"
    reply = f"Nothing starts until you press Start. To change the plan, reply {how}."
    yield Aside((reply if loop.origin.channel else revise,), goes_with_the_buttons=True)


def _at_the_end(loop: Loop) -> Iterator[Part]:
    """What must pass beside the steps."""
    spec, baseline, is_joined = loop.spec, loop.baseline, loop.spec[PlanSpec].has_a_joined_check
    if spec.check is None:
        yield Line("There is no check, so the result cannot be verified.")
    elif not is_joined:
        check, run = Code(command_line(spec.check, 1_000)), loop.check
        warning = f"  ⚠️ {plan.why_it_cannot_run(run)}" if run and cannot_run(run) else ""
        failing = baseline.check.failing if baseline and baseline.check else None
        today = f" (today with {count(failing, 'old test')} failing)" if failing else ""
        yield Line("This must pass at the end: ", check, warning or today)
    usual = Code(spec.second_check or "")
    if baseline and baseline.second_check_passed:
        today = "passes today" + " without the new tests" * bool(spec[PlanSpec].acceptance_tests)
        yield Line(f"The project's usual check {today}, and must pass at the end: ", usual)
    elif baseline and baseline.second_check_passed_in_part:
        yield Line("Some tests of ", usual, " fail today. The others must still pass at the end.")
    elif is_joined:
        why = (" ", usual, " fails already.") if spec.second_check else ()
        yield Line("⚠️ Only the steps' checks are run, so any other test could break unseen.", *why)


def failures_underneath(loop: Loop) -> Iterator[Part]:
    """They may be the acceptance tests of a loop that was stopped."""
    branch, baseline = branch_underneath(loop), loop.baseline
    if branch and baseline and baseline.second_check_passed_in_part:
        why = " has failing tests, so its work may be unfinished. A merge would bring those too."
        yield Line("⚠️ ", Code(branch), why)


def _used_by_planning(loop: Loop) -> str:
    budget = loop.budget
    used = f"Planning has used {usd(budget.spent)} of the {usd(budget.max_cost)}"
    return used + ", so raise that before you start" * (budget.left <= 0) if budget.spent else ""


def _start(loop: Loop) -> str:
    if not loop.spec.project:
        return ""
    if branch := branch_underneath(loop):
        return f", on top of the work in {branch} (commit {loop.base[:10]})"
    return f", starting from commit {loop.base[:10]}"


def _changes(loop: Loop) -> Iterator[str]:
    state, project = loop[AssistantState], loop.spec.project
    old, new = state.earlier, state.proposal
    if not (old and new):
        return
    if state.earlier_project not in (None, project.name if project else "none"):
        yield f"the work is now {where(loop)}"
    gone = [one for one in old.steps if one not in new.steps]
    for number, step in enumerate(new.steps, 1):
        if step in old.steps:
            continue
        if was := [one for one in gone if one.name == step.name]:
            yield f"step {number} has {'another' if step.check else 'no'} check"
        elif was := [one for one in gone if step.check and one.check == step.check]:
            yield f"step {number} is reworded"
        elif step.name in state.removed_steps:
            yield f"⚠️ step {number}, which you had removed, is back"
        else:
            yield f"step {number} is new"
        gone = [one for one in gone if one not in was[:1]]
    yield from (f"“{one_line(one.title, 60)}” is gone" for one in gone)
    checks = [None if means_none(one.check) else one.check for one in (old, new)]
    if checks[0] != checks[1]:
        yield _of_the_check(*checks)
    elif old.check != new.check:
        yield "no other command is named for the end"
    limits = {"cost": usd(loop.budget.max_cost), "ticks": count(loop.budget.max_ticks, "tick")}
    changed = (words for key, words in _PARTS.items() if getattr(old, key) != getattr(new, key))
    yield from (words.format_map(limits) for words in changed)


def _of_the_check(old: str | None, new: str | None) -> str:
    was, now = (f"“{command_line(one or '', 100)}”" for one in (old, new))
    instead = f" in place of {was}" * bool(old)
    return f"{now} must pass at the end{instead}" if new else f"{was} need no longer pass"


def _was_lowered(loop: Loop) -> bool:
    proposal, asked = loop[AssistantState].proposal, asked_of(loop)
    drafted = {"max_ticks", "max_cost"}.difference(asked.options if asked else ())
    return any((getattr(proposal, key, None) or 0) > getattr(loop.budget, key) for key in drafted)


NOTICES.update(answer=answer_post)
