"""Where a loop stands, in a few words."""

from datetime import UTC, datetime
from typing import NamedTuple, assert_never

from treadle_core.loop.metrics import PLATEAU
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import (
    Approval,
    CannotShip,
    Children,
    Choose,
    Critique,
    Done,
    DoubtfulCheck,
    Exhausted,
    GoBack,
    HandOver,
    Hold,
    Objection,
    OnGitHub,
    Paused,
    Prepare,
    Prove,
    Question,
    Queued,
    Racing,
    Reason,
    Reflect,
    Refresh,
    RefusedHosts,
    Review,
    Running,
    Ship,
    Stalled,
    Stopped,
    Tick,
    Waiting,
    Weigh,
)
from treadle_core.units import count, usd


class Icon(NamedTuple):
    glyph: str
    # As Slack spells it in a reaction.
    name: str


HOURGLASS = Icon("⏳", "hourglass_flowing_sand")
ARROWS = Icon("🔄", "arrows_counterclockwise")
HAND = Icon("✋", "raised_hand")
ASLEEP = Icon("💤", "zzz")
PAUSE_SIGN = Icon("⏸️", "double_vertical_bar")
VERIFIED = Icon("✅", "white_check_mark")
TICKED = Icon("☑️", "ballot_box_with_check")
STOP_SIGN = Icon("🛑", "octagonal_sign")
FLAG = Icon("🏁", "checkered_flag")
CROSS = Icon("❌", "x")

_DOING = {
    "starting": "starting",
    "checkout": "making a fresh checkout",
    "setup": "running set-up",
    "agent": "thinking",
    "checkpoint": "saving a checkpoint",
    "check": "running the check",
    "hidden_check": "running the hidden check",
    "metric": "measuring",
}
_EVIDENCE = {
    "verified": (VERIFIED, "Done", "verified: the check went from red to green"),
    "measured": (VERIFIED, "Done", "measured again on a fresh checkout"),
    "reviewed": (TICKED, "Reviewed", "what it found in the diff goes on the pull request"),
    "nothing_to_do": (TICKED, "Nothing to do", "the check passes already"),
    "still_passes": (TICKED, "Done", "the check still passes"),
    "agents_word": (TICKED, "Done", "no check: the agent's word"),
}
_OBJECTIONS = {
    "rejected": "a reviewer rejected the change",
    "rounds": "five rounds of review did not settle it",
    "no_verdict": "a reviewer gave no verdict",
}
_DECIDED = ("baseline", "shipping", "network")
_CAUSES = {
    "repository": "the repository could not be used",
    "setup": "set-up did not work",
    "check": "the check cannot be run",
    "metric": "the metric cannot be measured",
    "audit": "the result did not hold",
    "credentials": "the model provider refused the account",
    "agent": "the agent could not work",
    "interrupted": "its process kept being killed",
    "handover": "its work could not be handed over",
    "sandbox": "the sandbox could not be made",
    "internal": "Treadle could not go on",
}


class Standing(NamedTuple):
    icon: Icon
    title: str
    why: str


def standing(loop: Loop) -> Standing:
    match state := loop.state:
        case Queued():
            return Standing(ARROWS if loop.baseline else HOURGLASS, "Queued", "waiting for a slot")
        case Running():
            return _running(loop, state)
        case Racing():
            return _racing(loop)
        case Waiting(reason=reason):
            return _waiting(loop, reason)
        case Paused():
            went_back = f"went back to tick {loop.rewound_to}"
            why = "nothing is spent" if loop.rewound_to is None else went_back
            return Standing(PAUSE_SIGN, "Paused", why)
        case Done() if loop.has_unshipped_commits:
            return Standing(
                TICKED, "Done", "merged without its last commits, which were not pushed"
            )
        case Done(evidence=evidence):
            return Standing(*_EVIDENCE[evidence])
        case Stopped(by="GitHub"):
            return Standing(STOP_SIGN, "Stopped", "its pull request was closed")
        case Stopped():
            return Standing(STOP_SIGN, "Stopped", "the work so far is kept")
        case Exhausted(limit="plateau"):
            return Standing(FLAG, "Plateau", f"{PLATEAU} ticks in a row were dropped")
        case Exhausted():
            return Standing(FLAG, "Out of budget", _limit(loop, state))
        case Failed(cause=cause):
            return Standing(CROSS, "Failed", _CAUSES[cause])
        case _:
            assert_never(state)


def doing(running: Running) -> str:
    return running.progress.activity or _DOING[running.progress.stage]


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%-d %b %H:%M} UTC"


def _running(loop: Loop, running: Running) -> Standing:
    icon = ARROWS if loop.baseline else HOURGLASS
    if running.cut_for:
        return Standing(icon, "Stopping", "ending its processes")
    match running.job:
        case Prepare():
            return Standing(icon, "Preparing", "nothing is spent yet")
        case Tick():
            then = ", then a pause" if loop.will_pause else ""
            return Standing(icon, "Running", f"tick {loop.budget.ticks + 1}{then}")
        case GoBack(to=snapshot):
            return Standing(icon, "Running", f"going back to tick {snapshot.tick}")
        case Prove():
            return Standing(icon, "Proving", "on a fresh checkout")
        case Weigh():
            return Standing(icon, "Running", f"measuring tick {loop.budget.ticks}")
        case Review():
            return Standing(icon, "In review", f"round {loop.round.number if loop.round else 1}")
        case Choose():
            return Standing(icon, "Racing", "a reviewer is choosing between equals")
        case Critique():
            return Standing(icon, "Running", "a critic is reading the work")
        case Reflect():
            return Standing(icon, "Ending", "drawing lessons from this loop")
        case Ship():
            return Standing(icon, "Shipping", "pushing the branch")
        case Refresh():
            return Standing(icon, "Running", "merging in newer commits")
        case HandOver():
            return Standing(icon, "Running", "handing over the branch")
        case _:
            assert_never(running.job)


def _racing(loop: Loop) -> Standing:
    assert loop.race
    if loop.is_stopping:
        return Standing(ARROWS, "Stopping", "ending its attempts")
    if loop.phase == "paused":
        return Standing(PAUSE_SIGN, "Paused", "nothing is spent")
    if loop.reason == "halted":
        return Standing(ASLEEP, "Waiting", "Treadle is halted")
    if loop.needs_a_person:
        return Standing(HAND, "Needs you", "no attempt can go on by itself")
    if loop.is_at_rest:
        return Standing(ASLEEP, "Waiting", "its attempts go on by themselves")
    live = sum(row.state in ("queued", "running") for row in loop.race.present_rows)
    return Standing(ARROWS, "Racing", f"{count(live, 'attempt')} at work")


def _waiting(loop: Loop, reason: Reason) -> Standing:
    match reason:
        case Question():
            return Standing(HAND, "Needs an answer", "the agent has a question")
        case Children():
            return Standing(
                ASLEEP, "Waiting", f"for {count(len(loop.live_children), 'child loop')}"
            )
        case Approval():
            return Standing(HAND, "Needs approval", "it changed protected files")
        case DoubtfulCheck(obstacle=obstacle):
            doubt = "the check lacks something" if obstacle else "the check ran no tests"
            return Standing(HAND, "Needs a decision", doubt)
        case RefusedHosts(obstacle=obstacle):
            refused = count(len(obstacle.hosts), "host")
            return Standing(HAND, "Needs a decision", f"the sandbox refused {refused}")
        case Hold(kind=limit) if loop.is_over_a_limit:
            return Standing(HAND, "Held", f"it passed its limit on {limit}")
        case Stalled() if loop.climb:
            return Standing(HAND, "Stalled", f"{PLATEAU} tries at mending it were dropped")
        case Stalled():
            return Standing(HAND, "Stalled", f"no new code in {count(loop.streaks.idle, 'tick')}")
        case Objection(why=objection):
            return Standing(HAND, "Needs a decision", _OBJECTIONS[objection])
        case CannotShip():
            return Standing(HAND, "Needs a decision", "the change could not be shipped")
        case OnGitHub():
            return Standing(ASLEEP, "Shipped", "following its pull request")
        case Hold(kind="budget", until=None, detail=limit) if limit:
            fix = f"one run costs more than a day's {limit}; raise limits.daily_cost, then resume"
            return Standing(HAND, "Needs money", fix)
        case Hold(kind="budget", until=None):
            return Standing(HAND, "Needs money", "too little is left for its review")
        case Hold():
            until = moment(reason.until) if reason.until else ""
            why = {
                "rate_limit": f"rate-limited until {until}",
                "outage": f"the model provider is down; next try {until}",
                "budget": f"the daily limit of {reason.detail} is reached; goes on {until}",
                "remote": f"the repository is out of reach for now; next try {until}",
                "halted": "Treadle is halted",
            }
            return Standing(ASLEEP, "Waiting", why[reason.kind])
        case _:
            assert_never(reason)


def _limit(loop: Loop, exhausted: Exhausted) -> str:
    budget = loop.budget
    if exhausted.limit == "ticks":
        return f"used {budget.ticks} of {count(budget.max_ticks, 'tick')}"
    if budget.left > 0 and loop.race:
        return f"what is left of {usd(budget.max_cost)} would not pay for another tick"
    if budget.left > 0:
        return f"another tick at {usd(budget.expected)} would pass {usd(budget.max_cost)}"
    return f"reached the limit of {usd(budget.max_cost)}"


def what_holds_mail(loop: Loop) -> str | None:
    """Why a message will not be read soon, if a person must act first."""
    if not loop.needs_a_person:
        return None
    if loop.reason in ("approval", "review"):
        return (
            f"Queued for loop `{loop.id}`. After `approve` or `reject`, the agent reads it in "
            "another tick, and any new commit passes the gates again."
        )
    way_on = "`approve` or `reject`" if loop.reason in _DECIDED else "`resume`"
    way_on = "`unhalt`" if loop.reason == "halted" else way_on
    return f"Queued for loop `{loop.id}`, which stays as it is until someone says {way_on}."
