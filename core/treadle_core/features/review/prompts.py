"""What reviewers and critics are told, and what the worker is told of their answers."""

from collections.abc import Iterator

from treadle_core.jobs.consult_agent import MAX_DIFF_BYTES, additions_to_the_goal
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import PromptSection, sections_for
from treadle_core.jobs.markdown import fenced, report_of, section, template, tests_by_fate
from treadle_core.loop.model import Loop
from .state import ReviewState

REVIEWER, CRITIC = template(__package__, "reviewer"), template(__package__, "critic")
_SENT_BACK = "Deal with each finding that still applies, then write `status: done` again."
_SOLE_BRIEF = (
    "Does the change meet the goal, or only the check? Try inputs that its tests leave out. Is it "
    "correct and safe, without doing more than it must?"
)
_ON_CONCERNS = (
    "Treadle's code found these lines, which may serve the check and not the goal. It can be "
    "wrong. Read each, and accept only if all of them are honest."
)
_BRIEFS = (
    "Correctness. Does the change meet the whole goal? Try inputs that its tests leave out, and "
    "look for code that only satisfies the tests.",
    "Safety. Look for lost data, leaked secrets, injection, weakened checks, risky dependencies, "
    "and anything that breaks existing callers.",
    "Upkeep. Is the change as small and clear as it can be, in the style of its surroundings, and "
    "tested? Does it do anything that the goal did not ask for?",
)


def for_a_reviewer(ctx: JobContext) -> Iterator[str]:
    """It leaves out the worker's notes, which would argue for the change."""
    review = ctx.loop[ReviewState].last_round
    assert review
    yield section(
        "Your brief", _BRIEFS[len(review.verdicts)] if review.reviewers > 1 else _SOLE_BRIEF
    )
    if (proof := ctx.loop.proof) and proof.concerns:
        concerns = fenced("\n".join(map(str, proof.concerns)))
        yield section("Concerns", f"{_ON_CONCERNS}\n\n{concerns}")
    if proof and proof.tests and (named := "\n".join(tests_by_fate(proof.tests))):
        yield section("What became of the tests", fenced(named))
    yield from _evidence(ctx)
    if review.troubles:
        yield section("Your last attempt gave no verdict", review.troubles[-1])


def for_a_critic(ctx: JobContext) -> Iterator[str]:
    loop = ctx.loop
    history = [
        f"{loop.budget.ticks} of {loop.budget.max_ticks} ticks are used.",
        f"Ticks in a row without new code: {loop.streaks.idle}.",
        f"The check, from the start: {', '.join(loop.check_history) or 'there is none'}.",
    ]
    yield section("How it has gone", "\n".join(history))
    yield section("The agent's state file", fenced(loop.notes.text))
    yield from _evidence(ctx)


def for_the_worker(loop: Loop) -> Iterator[PromptSection]:
    advice, review = loop[ReviewState].advice, loop[ReviewState].last_round
    if advice and advice.text and advice.tick == loop.budget.ticks:
        yield PromptSection("news", "Advice from a critic who has read your work", advice.text)
    if review and review.decision in ("revise", "reject"):
        found = (f"- {one.path}:{one.line}: {one.text}" for one in review.findings)
        remark = review.remark and f"The operator adds: {review.remark}"
        text = "\n".join([_SENT_BACK, "", *found, "", remark])
        yield PromptSection("news", "Reviewers sent the change back", text)


def _evidence(ctx: JobContext) -> Iterator[str]:
    loop = ctx.loop
    yield from additions_to_the_goal(ctx)
    yield sections_for(ctx, "evidence")
    if run := loop.proof.run if loop.proof else loop.check:
        yield section("The last check", report_of(run))
    diff = ctx.checkpoints.diff(loop.base, loop.commit, MAX_DIFF_BYTES)
    yield section("The change", fenced(diff) if diff else "Nothing has been changed.")
