"""A loop's push and its pull request."""

from collections.abc import Iterator, Sequence

from treadle_core.features.shipping.state import (
    AwaitingMerge,
    CannotShip,
    MergedUpstream,
    MergeUpstream,
    NotShipped,
    Ship,
    Shipped,
    ShippingState,
    Unresolved,
    shipped_branch,
    target_of,
)
from treadle_core.forges.model import Feedback, PullRequest, Shipment
from treadle_core.loop.model import Loop
from treadle_core.store.reader import JobRecord
from treadle_core.text import head
from treadle_core.units import count
from . import proof
from .buttons import decide, stop_button
from .evidence import AGENT_IS_TOLD, agents_note, last_run
from .hooks import (
    ASLEEP,
    NOTICES,
    Status,
    WaitView,
    describe_job,
    describe_outcome,
    describe_wait,
    needs_a_decision,
)
from .parts import Aside, Code, Line, Link, Part, Quote, Strong, View, marked_up
from .prose import prose

_PUSHED = {
    "change": "Shipped",
    "fix": "Fix pushed",
    "update": "Brought up to date",
    "nothing": "Waiting for a merge",
}
_CI = {
    "none": "following its pull request",
    "running": "CI is running",
    "passed": "CI has passed",
    "failed": "CI is red",
}
_MEANWHILE = (
    "A merge ends the loop. Failed CI, a conflict or your message wakes it, as does a review if "
    "the project follows comments. It spends nothing meanwhile."
)
_LEAVE_OR_STOP = "“Leave it” keeps following the pull request. “Stop” does not, and leaves it open."


@describe_job.register
def _(job: Ship | MergeUpstream, loop: Loop) -> tuple[str, str]:
    if isinstance(job, Ship):
        return "Shipping", "pushing the branch"
    return "Running", "merging in newer commits"


@describe_outcome.register
def _(outcome: Shipped | NotShipped | MergedUpstream, record: JobRecord, loop: Loop) -> str:
    match outcome:
        case Shipped(shipment=Shipment(pull_request=request)) if (
            request and request.state != "open"
        ):
            return f"Nothing pushed · the pull request is {request.state}"
        case Shipped(shipment=shipment):
            return f"Shipped {shipment.commit[:10]}"
        case NotShipped(has_foreign_commits=True):
            return "Not pushed · the branch has newer commits"
        case NotShipped(has_pushed=True, detail=detail):
            return f"Pushed, and could not finish · {detail}"
        case NotShipped(detail=detail):
            return f"Not shipped · {detail}"
        case MergedUpstream(taken_in=commits, conflicts=conflicts):
            what = " and ".join(commit[:10] for commit in commits) or "what was newer"
            return f"Merged in {what} · {count(len(conflicts), 'conflict')}"


@describe_wait.register
def _(reason: CannotShip, loop: Loop) -> WaitView:
    label, why = "Try again", "the change could not be shipped"
    if reason.has_foreign_commits:
        label, why = "Merge them in", "others have pushed commits to its branch"
    return WaitView(
        needs_a_decision(why),
        [marked_up(head(reason.detail, 1_500)), *unfinished_push(loop)],
        (decide(loop, label, "approve"), stop_button(loop)),
        "Type `approve` to go on, or `stop`:",
    )


@describe_wait.register
def _(reason: AwaitingMerge, loop: Loop) -> WaitView:
    state = loop[ShippingState]
    request = state.pull_request
    assert request
    why = "in the merge queue" if request.is_queued else _CI[request.ci]
    why += ", but a reviewer asks for changes" * request.has_changes_requested
    why += ", and the loop is paused" * loop.will_pause
    why = "others have pushed to it, so a person must merge it" if has_moved_on(loop) else why
    if request.other_base:
        why = f"its base is now {head(request.other_base, 100)}, so it is for a person to finish"
    details = [*agents_note(loop)] if state.pushed in ("change", "fix") else []
    details += shipment(loop)
    if state.pushed == "change":
        details += (*last_run(loop), *proof.tests_of(loop), Aside((_MEANWHILE,)))
    return WaitView(Status(ASLEEP, _PUSHED[state.pushed], why), details)


@describe_wait.register
def _(reason: Unresolved, loop: Loop) -> WaitView:
    feedback = loop[ShippingState].feedback
    is_red = any(item.kind == "ci" for item in feedback)
    what = "CI is red" if is_red else "a comment is open"
    how = "in the thread" if loop.origin.channel else f"with `say {loop.id} …`"
    details = (
        *_listed(feedback),
        Aside(("The agent says:",)),
        *prose(head(loop.notes.summary, 1_500) or "It gave no reason.", f"{loop.id}-note.md"),
        *shipment(loop),
        marked_up(f"Tell the agent what to do {how}, or leave the pull request as it is."),
        Aside((_LEAVE_OR_STOP,), goes_with_the_buttons=True),
    )
    return WaitView(
        needs_a_decision(f"{what}, and the agent changed nothing"),
        details,
        (decide(loop, "Leave it", "approve"), stop_button(loop)),
        "Type advice for the agent, `approve` to leave it, or `stop`:",
    )


def has_moved_on(loop: Loop) -> bool:
    """Whether its pull request ends in a commit that Treadle has not proved."""
    shipped = loop[ShippingState].shipment
    return bool(shipped and shipped.pull_request and shipped.pull_request.head != shipped.commit)


def who_merges(loop: Loop) -> str:
    """Nothing until a poll has found that out."""
    request = loop[ShippingState].pull_request
    if not (request and loop.waits_for(AwaitingMerge)) or request.is_for_a_person is None:
        return ""
    return ", by a person" if request.is_for_a_person else ", by Treadle unless halted or paused"


def has_unshipped_commits(loop: Loop) -> bool:
    shipped = loop[ShippingState].shipment
    return bool(shipped and loop.checkpoint and shipped.commit != loop.commit)


def unfinished_push(loop: Loop) -> Iterator[Part]:
    state = loop[ShippingState]
    if target_of(loop) is None or state.is_merged:
        return
    branch = shipped_branch(loop).name
    if (commit := state.only_pushed) and not (state.shipment and state.shipment.commit == commit):
        rest = f" is on {branch}, but its pull request could not be opened or brought up to date."
        yield Line(Strong("Pushed"), "  ", Code(commit[:10]), rest)
    elif loop.has_ended and loop.checkpoint and loop.commit in state.on_the_remote:
        yield Line(f"It ended before a push was confirmed, so {branch} may have its last commit.")


def shipment(loop: Loop) -> Iterator[Part]:
    yield from unfinished_push(loop)
    shipped, target = loop[ShippingState].shipment, target_of(loop)
    if target is None or shipped is None:
        if target and loop.state.kind == "done":
            yield Line("Nothing was shipped, because nothing was changed.")
        return
    request = shipped.pull_request
    if request is None:
        yield Line(
            Strong("Pushed"),
            f"  to {head(target.remote, 200)}. It is not GitHub, so there is no pull request.",
        )
        return
    # A post is read later, when "is open" may no longer be true.
    link, now = pull_request(request)
    then = now if request.state != "open" else " was left open" if loop.has_ended else ""
    commit = Code(shipped.commit[:10])
    yield Line(
        Strong("Pull request"), "  ", link, then, " · ", commit, f" on {shipped_branch(loop).name}"
    )
    if request.state == "merged" and has_moved_on(loop):
        yield Aside((f"It was merged at {request.head[:10]}, which Treadle has not proved.",))
    elif request.state == "merged" and has_unshipped_commits(loop):
        yield Aside(("The branch here has later work, which is not in the merge.",))
    if loop.has_ended and request.has_asked_the_queue:
        yield Aside(("It was in the merge queue. Treadle takes it out as soon as GitHub answers.",))
    if request.state == "merged" and request.ci == "failed":
        yield Aside(("CI was red when Treadle last looked.",))


def pull_request(request: PullRequest) -> tuple[Link, str]:
    return Link(request.url, f"#{request.number}"), f" is {request.state}"


def intent(loop: Loop) -> str:
    """For a plan."""
    if (target := target_of(loop)) is None:
        return ""
    if target.branch:
        return f" · it adds commits to {target.branch}" + f" (#{target.pull})" * bool(target.pull)
    return " · it opens a pull request" if target.repository else " · it pushes a branch"


def _feedback_post(loop: Loop) -> View:
    state = loop[ShippingState]
    parts = [*_listed(state.feedback)] or [Quote("It conflicted with its base.")]
    parts += [] if loop.is_at_rest else [AGENT_IS_TOLD]
    title = "The pull request needs more work"
    if state.feedback_heard[-1].startswith("behind"):
        title, parts = (
            "The pull request fell behind its base",
            [Line("Newer commits are merged in.")],
        )
    return View(f"Loop {loop.id}: {title.lower()}", (Line("🔔 ", Strong(title)), *parts))


def _listed(feedback: Sequence[Feedback]) -> Iterator[Part]:
    for item in feedback[:5]:
        yield Quote(head(item.title, 300))
        yield from [Line(Link(item.url, "Open the run"))] if item.url else []


NOTICES.update(feedback=_feedback_post)
