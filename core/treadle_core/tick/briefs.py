"""What reviewers and critics are told."""

from collections.abc import Iterator, Sequence
from string import Template

from treadle_core.agents.protocol import Prompt
from treadle_core.excerpts import head
from treadle_core.loop.states import Contender
from treadle_core.tick.context import Context
from treadle_core.tick.lore import standing_orders
from treadle_core.tick.mail import letters
from treadle_core.tick.markdown import fenced, quotation, report_of, section, template
from treadle_core.workspace.places import Workspace

MAX_DIFF_BYTES = 120_000
_REVIEWER, _CRITIC, _REFLECTOR = map(template, ("reviewer", "critic", "reflector"))
_CHOOSER = template("chooser")
_MOST_CORRECTIONS = 20
_SOLE_BRIEF = (
    "Does the change meet the goal, correctly and safely, without doing more than it must?"
)
_BRIEFS = (
    "Correctness. Does the change meet the whole goal? Try inputs that its tests leave out, and "
    "look for code that only satisfies the tests.",
    "Safety. Look for lost data, leaked secrets, injection, weakened checks, risky dependencies, "
    "and anything that breaks existing callers.",
    "Upkeep. Is the change as small and clear as it can be, in the style of its surroundings, and "
    "tested? Does it do anything that the goal did not ask for?",
)


def reviewers_prompt(job: Context, room: Workspace) -> Prompt:
    """It leaves out the worker's notes, which are the case for the defence."""
    review = job.loop.round
    assert review
    brief = _BRIEFS[len(review.verdicts)] if review.reviewers > 1 else _SOLE_BRIEF
    parts = [section("Your brief", brief), *_evidence(job)]
    if review.troubles:
        parts.append(section("Your last attempt gave no verdict", review.troubles[-1]))
    return Prompt(_standing(job, room, _REVIEWER), "".join(parts))


def critics_prompt(job: Context, room: Workspace) -> Prompt:
    loop = job.loop
    history = [
        f"{loop.budget.ticks} of {loop.budget.max_ticks} ticks are used.",
        f"Ticks in a row without new code: {loop.streaks.idle}.",
        f"The check, from the start: {', '.join(loop.check_history) or 'there is none'}.",
    ]
    parts = [
        section("How it has gone", "\n".join(history)),
        section("The agent's state file", fenced(loop.notes.text)),
        *_evidence(job),
    ]
    return Prompt(_standing(job, room, _CRITIC), "".join(parts))


def choosers_prompt(job: Context, room: Workspace, contenders: Sequence[Contender]) -> Prompt:
    """It does not say which agent made which change."""
    assert job.loop.baseline
    base, limit = job.loop.baseline.start.commit, MAX_DIFF_BYTES // len(contenders)
    parts = [
        section(
            f"Change {place}, commit {one.commit}", fenced(job.vault.diff(base, one.commit, limit))
        )
        for place, one in enumerate(contenders, 1)
    ]
    return Prompt(_standing(job, room, _CHOOSER), "".join([*_additions(job), *parts]))


def reflectors_prompt(job: Context, room: Workspace) -> Prompt:
    loop, knowledge = job.loop, job.order.knowledge
    known = (*knowledge.rules_to_state(can_block=False), *knowledge.hints)
    said = [head(message.text, 1_000) for message in loop.corrections[-_MOST_CORRECTIONS:]]
    evidence = {
        "What the project knows": "\n".join(f"- {one.id}: {one.form.text}" for one in known),
        "What the operator had to say": "\n\n".join(map(fenced, said)),
        "What went wrong": "\n\n".join(map(fenced, loop.mishaps)),
        "The check, from the start": ", ".join(loop.check_history),
        "The agent's last notes": fenced(head(loop.notes.text, 8_000)),
    }
    parts = (section(title, text) for title, text in evidence.items() if text)
    return Prompt(_standing(job, room, _REFLECTOR), "".join(parts))


def _standing(job: Context, room: Workspace, text: Template) -> str:
    assert job.loop.baseline
    return text.substitute(
        result_file=room.result_file,
        base=job.loop.baseline.start.commit,
        goal=job.loop.spec.goal,
        instructions=standing_orders(job.order),
    )


def _additions(job: Context) -> Iterator[str]:
    if job.loop.spec.quoted:
        yield section("Quoted material", quotation(job.loop.spec.quoted))
    if messages := job.loop.messages:
        yield section("What the operator added to the goal", letters(messages, job.workspace))


def _evidence(job: Context) -> Iterator[str]:
    loop = job.loop
    assert loop.baseline
    assert loop.checkpoint
    yield from _additions(job)
    for item in loop.feedback:
        yield section("What came back from the pull request", fenced(f"{item.title}\n{item.text}"))
    if run := loop.proof.run if loop.proof else loop.check:
        yield section("The last check", report_of(run))
    diff = job.vault.diff(loop.baseline.start.commit, loop.checkpoint.commit, MAX_DIFF_BYTES)
    yield section("The change", fenced(diff) if diff else "Nothing has been changed.")
