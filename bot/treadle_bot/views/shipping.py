"""A loop's push and its pull request."""

from collections.abc import Iterator

from treadle_core.features.shipping.state import (
    AwaitingMerge,
    CannotShip,
    MergedUpstream,
    MergeUpstream,
    NotShipped,
    Ship,
    Shipped,
    ShippingState,
    target_of,
)
from treadle_core.forges.model import PullRequest, Shipment
from treadle_core.loop.model import Loop
from treadle_core.store.reader import JobRecord
from treadle_core.text import head
from treadle_core.units import count
from .buttons import decide, stop_button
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
            return f"Pushed {shipment.commit[:10]}"
        case NotShipped(detail=detail):
            return f"Not shipped · {detail}"
        case MergedUpstream(base=base, conflicts=conflicts):
            return f"Merged in {base.commit[:10]} · {count(len(conflicts), 'conflict')}"


@describe_wait.register
def _(reason: CannotShip, loop: Loop) -> WaitView:
    label = "Merge them in" if reason.has_foreign_commits else "Try again"
    return WaitView(
        needs_a_decision("the change could not be shipped"),
        [marked_up(head(reason.detail, 1_500))],
        (decide(loop, label, "approve"), stop_button(loop)),
        "Type `approve` to go on, or `stop`:",
    )


@describe_wait.register
def _(reason: AwaitingMerge, loop: Loop) -> WaitView:
    meanwhile = Line(
        "A merge ends the loop. Failed CI, a conflict or your message "
        "wakes it, and it spends nothing meanwhile."
    )
    status = Status(ASLEEP, "Shipped", "following its pull request")
    return WaitView(status, (*shipment(loop), meanwhile))


def has_unshipped_commits(loop: Loop) -> bool:
    shipped = loop[ShippingState].shipment
    return bool(shipped and loop.checkpoint and shipped.commit != loop.commit)


def shipment(loop: Loop) -> Iterator[Part]:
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
    yield Line(
        Strong("Pull request"), "  ", *pull_request(request), " · ", Code(shipped.commit[:10])
    )
    if loop.checkpoint and request.state == "merged" and request.head != loop.commit:
        yield Aside((f"It was merged at {request.head[:10]}, not at the last proved commit.",))


def pull_request(request: PullRequest) -> tuple[Link, str]:
    return Link(request.url, f"#{request.number}"), f" is {request.state}"


def _feedback_post(loop: Loop) -> View:
    parts: list[Part] = [Line("🔔 ", Strong("The pull request needs more work"))]
    for item in loop[ShippingState].feedback[:5]:
        parts.append(Quote(head(item.title, 300)))
        parts += [Line(Link(item.url, "Open the run"))] if item.url else []
    if not loop[ShippingState].feedback:
        parts.append(Quote("It conflicts with its base."))
    return View(f"Loop {loop.id}: its pull request needs more work", tuple(parts))


NOTICES.update(feedback=_feedback_post)


def intent(loop: Loop) -> str:
    """For a plan."""
    return " · it opens a pull request" * loop.traits.is_published
