"""Works on GitHub issues that a writer has labelled, and keeps their labels up to date."""

from datetime import datetime, timedelta
from functools import partial
from typing import Literal

from treadle_core.features.routines.run_context import Found, RunContext
from treadle_core.features.routines.state import Issue, RoutineSpec, issue_key
from treadle_core.features.routines.store import RoutineStore
from treadle_core.features.shipping.state import ShippingState, loop_of_branch
from treadle_core.forges.github.api import Api
from treadle_core.forges.github.issues import (
    DONE,
    IN_REVIEW,
    NEEDS_HUMAN,
    READY,
    STUCK,
    WORKING,
    ClaimState,
    Issues,
)
from treadle_core.forges.github.models import GitHubIssue
from treadle_core.forges.github.reviews import Reviews
from treadle_core.loop.model import Loop
from treadle_core.text import one_line

LOCK = timedelta(hours=1)
RENEW_EVERY = timedelta(minutes=10)
MOST_ATTEMPTS = 3
MOST_IN_REVIEW = 3

IssueStatus = Literal["working", "asking", "in review", "merged", "failed", "left"]

# For each: the state of the lock, the labels that the issue gets, and what its comment says.
_SHOWN_AS: dict[IssueStatus, tuple[ClaimState, set[str], str]] = {
    "working": ("held", {WORKING}, "is working on this"),
    "asking": ("held", {WORKING, NEEDS_HUMAN}, "waits for an operator in Slack"),
    "in review": ("held", {IN_REVIEW}, "has opened a pull request"),
    "merged": ("over", {DONE}, "has had its pull request merged"),
    "failed": ("failed", set(), "did not get there"),
    "left": ("over", {NEEDS_HUMAN}, "has ended with nothing merged, and a person should look"),
}
_REWRITTEN = (
    "This issue was edited after it was cleared for work. Treadle takes it up once someone with "
    f"write access has read it again and removed `{NEEDS_HUMAN}`."
)


def find(context: RunContext) -> Found:
    target, github = context.require_github()
    issue = context.ask(partial(_next_issue, context, github))
    if isinstance(issue, str):
        return Found(why_not=issue)
    spec, budget = context.plan(
        goal=f"Resolve issue #{issue.number}.\n\n{context.routine.request.goal}",
        quoted=f"{issue.title}\n\n{issue.body or ''}",
        ship=True,
    )
    # Last, so that a run which is refused leaves no lock behind.
    now = context.now
    claim = context.ask(lambda api: Issues(api, github).claim(issue.number, now, now + LOCK))
    if claim is None:
        return Found(why_not=f"another Treadle took issue #{issue.number} first")
    title = one_line(context.settings.mask(issue.title), 200)
    subject = Issue(target=target, number=issue.number, title=title, claim=claim)
    return Found(loops=((spec.having(RoutineSpec(link=context.routine.link(subject))), budget),))


async def _next_issue(context: RunContext, github: str, api: Api) -> GitHubIssue | str:
    """Or why there is none."""
    await api.check_account()
    issues = Issues(api, github)
    if not (labelled := await issues.open(labels=READY)):
        return f"no issue is labelled {READY}"
    pulls = await Reviews(api, github).open_pulls()
    branches = [pull.head.ref for pull in pulls if api.is_own(pull.user)]
    with context.engine.store.read() as store:
        routines = RoutineStore(store)
        own = routines.routines_of(filter(None, map(loop_of_branch, branches)))
        live = routines.live_subjects()
    if own.count(context.routine.name) >= MOST_IN_REVIEW:
        return f"{MOST_IN_REVIEW} of its pull requests await review"
    for issue in labelled:
        is_open_to_us = not issue.label_names & {NEEDS_HUMAN, STUCK}
        if is_open_to_us and issue_key(github, issue.number) not in live:
            since = await _free_since(issues, issue.number, context.now)
            if since and await issues.was_rewritten(issue, since):
                await issues.refer_to_a_person(issue, _REWRITTEN)
            elif since:
                return issue
    return f"no issue labelled {READY} is free to take"


async def _free_since(issues: Issues, number: int, now: datetime) -> datetime | None:
    since = await issues.cleared_at(number)
    if since is None or await issues.holder(number, now) is not None:
        return None
    return since if await _failures(issues, number, since) < MOST_ATTEMPTS else None


def issue_status(loop: Loop) -> IssueStatus:
    shipping = loop[ShippingState]
    if shipping.is_merged:
        return "merged"
    if loop.has_ended:
        has_failed = loop.phase in ("failed", "exhausted") and not shipping.shipment
        return "failed" if has_failed else "left"
    if loop.is_asking:
        return "asking"
    return "in review" if shipping.pull_request else "working"


async def update_issue(
    loop: Loop, subject: Issue, now: datetime, api: Api, *, is_news: bool
) -> bool:
    """Renews the lock, and if `is_news` sets the labels. False if the loop should stop."""
    assert subject.target.repository
    issues, status = Issues(api, subject.target.repository), issue_status(loop)
    issue, (state, labels, words) = await issues.get(subject.number), _SHOWN_AS[status]
    if await issues.holder(subject.number, now) not in (None, subject.claim):
        return False
    await issues.amend(subject.claim, state, now + LOCK, f"Treadle's loop `{loop.id}` {words}.")
    if status == "failed":
        since = await issues.cleared_at(subject.number)
        is_stuck = since and await _failures(issues, subject.number, since) >= MOST_ATTEMPTS
        labels = {STUCK} if is_stuck else labels
    if is_news:
        outdated = {WORKING, IN_REVIEW, *([READY] if status == "merged" else [])}
        await issues.relabel(issue, add=labels, remove=outdated)
    is_wanted = issue.state == "open" and READY in issue.label_names
    return is_wanted or bool(loop[ShippingState].shipment)


async def _failures(issues: Issues, number: int, since: datetime) -> int:
    claims = await issues.claims(number)
    return sum(claim.state == "failed" and claim.made_at >= since for claim in claims)
