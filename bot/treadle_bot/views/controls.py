"""The buttons that suit a loop's state."""

import math

from treadle_bot.views.parts import Button
from treadle_core.excerpts import tail
from treadle_core.loop.model import Loop
from treadle_core.loop.states import (
    Approval,
    CannotShip,
    Choose,
    DoubtfulCheck,
    Exhausted,
    Hold,
    Objection,
    Paused,
    Question,
    Refresh,
    RefusedHosts,
    Review,
    Ship,
    Stalled,
    Waiting,
)

MORE_TICKS = 5
MORE_USD = 5
# This many refused hosts get a button each.
_HOSTS = 3


def controls(loop: Loop) -> tuple[Button, ...]:
    """For the card."""
    if loop.reason == "stopping":
        return ()
    if loop.lane and loop.has_ended:
        return Button("Diff", f"diff {loop.id}"), Button("Fork", f"fork {loop.id}", seen=loop.turn)
    buttons = [button for button in decisions(loop) if button.verb not in ("say", "stop")]
    if loop.state.kind in ("stopped", "failed") or loop.will_pause:
        buttons.append(go_on(loop))
    elif not loop.has_ended and not loop.needs_a_person:
        buttons.append(Button("Pause", f"pause {loop.id}"))
    if loop.has_a_change:
        buttons.append(Button("Diff", f"diff {loop.id}"))
    if loop.is_at_rest and len(loop.lineage) > 1 and not (loop.is_merged or loop.lane):
        back = loop.lineage[-2]
        label = f"Back to tick {back}" if back else "Back to the start"
        buttons += [Button(label, f"rewind {loop.id} {back}", seen=loop.turn)]
        buttons += [Button("Fork", f"fork {loop.id}", seen=loop.turn)]
    return (*buttons, *([] if loop.has_ended else [_stop(loop)]))


def decisions(loop: Loop) -> tuple[Button, ...]:
    """For a post: what the loop needs from a person now. One press settles it."""

    def decide(label: str, verb: str, text: str = "") -> Button:
        command = f"{verb} {loop.id} {text}".strip()
        return Button(label, command, "primary" if verb == "approve" else None, seen=loop.turn)

    match loop.state:
        case Waiting(reason=Question(choices=choices)):
            return (*(decide(choice, "say", choice) for choice in choices), _stop(loop))
        case Waiting(reason=Approval()):
            return decide("Approve", "approve"), decide("Reject", "reject"), _stop(loop)
        case Waiting(reason=DoubtfulCheck()):
            return decide("Go anyway", "approve"), decide("Try again", "resume"), _stop(loop)
        case Waiting(reason=RefusedHosts(obstacle=obstacle)):
            hosts = obstacle.hosts
            each = [decide(f"Allow {tail(host, 60)}", "approve", host) for host in hosts[:_HOSTS]]
            every = [decide(f"Allow all {len(hosts)}", "approve")] if hosts[1:] else []
            return *each, *every, decide("Go without", "reject"), _stop(loop)
        case Waiting() if loop.is_over_a_limit:
            return go_on(loop), _stop(loop)
        case Waiting(reason=Stalled()):
            return decide("Go on", "approve"), _stop(loop)
        case Waiting(reason=Objection(why=why)):
            again = (
                decide("Try again", "resume")
                if why == "no_verdict"
                else decide("Send it back", "reject")
            )
            return decide("Accept anyway", "approve"), again, _stop(loop)
        case Waiting(reason=CannotShip(has_foreign_commits=foreign)):
            return decide("Merge them in" if foreign else "Try again", "approve"), _stop(loop)
        case Paused() | Exhausted() | Waiting(reason=Hold(kind="budget", until=None)):
            return (go_on(loop),)
        case _:
            return ()


def go_on(loop: Loop) -> Button:
    """It names new totals rather than increments, so that a second press adds nothing."""
    budget, more, options = loop.budget, [], ""
    needs_a_tick = not isinstance(loop.next_job, Review | Choose | Ship | Refresh)
    needed = budget.expected if needs_a_tick else budget.expected_of_review
    if needs_a_tick and budget.ticks >= budget.max_ticks:
        more.append(f"{MORE_TICKS} more ticks")
        options += f" --max-ticks {budget.ticks + MORE_TICKS}"
    if budget.left <= 0 or needed > budget.left or loop.reason == "cost":
        extra = max(MORE_USD, math.floor(needed - budget.left) + 1)
        more.append(f"${extra} more")
        options += f" --max-cost {budget.max_cost + extra}"
    seen = loop.turn if loop.is_at_rest else None
    return Button(" and ".join(more) or "Resume", f"resume {loop.id}{options}", "primary", seen)


def _stop(loop: Loop) -> Button:
    return Button("Stop", f"stop {loop.id}", "danger")
