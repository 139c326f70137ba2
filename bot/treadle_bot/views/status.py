"""A loop's status: an icon, a title and a few words on why."""

from typing import assert_never

from treadle_core.features.approval.rules import Approval
from treadle_core.features.assistant.state import AssistantState
from treadle_core.features.metric.state import PLATEAU
from treadle_core.features.plan.state import PlanSpec
from treadle_core.features.race.state import RaceState
from treadle_core.features.review.state import ReviewBlocked
from treadle_core.features.shipping.state import ShippingState
from treadle_core.forges.model import ShipTarget
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import (
    Delegated,
    Done,
    Exhausted,
    GoBack,
    HaltHold,
    HandOver,
    Paused,
    Prepare,
    Prove,
    Queued,
    Running,
    Stopped,
    Tick,
    Waiting,
)
from treadle_core.units import count, usd
from . import race
from .assistant import where
from .hooks import (
    ARROWS,
    CROSS,
    FLAG,
    HOURGLASS,
    PAUSE_SIGN,
    SPEECH,
    STOP_SIGN,
    TICKED,
    VERIFIED,
    Icon,
    Status,
    describe_job,
    describe_wait,
)
from .plan import can_prove_all, count_judged, count_supplied
from .shipping import has_moved_on, has_unshipped_commits

_DOING = {
    "starting": "starting",
    "checkout": "making a fresh checkout",
    "setup": "running set-up",
    "agent": "thinking",
    "checkpoint": "committing its work",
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
    "flaky": (TICKED, "Done", "not verified: the check is flaky, and passed before the change too"),
    "rewritten": (TICKED, "Done", "not verified: it passes only with changed tests or settings"),
    "agents_word": (TICKED, "Done", "not verified: there was no check, only the agent's word"),
}
_CAUSES = {
    "repository": "the repository could not be used",
    "setup": "set-up did not work",
    "check": "the check cannot be run",
    "metric": "the metric cannot be measured",
    "audit": "a result that once passed now fails",
    "credentials": "the model provider refused the account",
    "agent": "the agent could not work",
    "interrupted": "its process kept being killed",
    "handover": "its branch could not be saved",
    "sandbox": "the sandbox could not be made",
    "internal": "Treadle could not go on",
}


def status_of(loop: Loop) -> Status:
    match state := loop.state:
        case Queued():
            return Status(_busy(loop), "Queued", "waiting for its turn")
        case Running(job=job, cut_for=cut_for):
            words = ("Stopping", "ending its processes") if cut_for else describe_job(job, loop)
            return Status(_busy(loop), *words)
        case Delegated():
            return race.status(loop)
        case Waiting(reason=reason):
            return describe_wait(reason, loop).status
        case Paused():
            went_back = f"went back to {_place(loop.rewound_to)}"
            why = "nothing is spent meanwhile" if loop.rewound_to is None else went_back
            return Status(PAUSE_SIGN, "Paused", why)
        case Done(evidence="answered"):
            return Status(SPEECH, "Answered", where(loop))
        case Stopped() if loop.traits.is_proposed:
            title = "Cancelled" if loop[AssistantState].proposal else "Stopped"
            return Status(STOP_SIGN, title, "nothing was changed")
        case Done() if loop[ShippingState].is_merged and not loop[ShippingState].pushed_commit:
            return Status(TICKED, "Too late", "the pull request was merged without this work")
        case Done() if has_unshipped_commits(loop):
            return Status(TICKED, "Merged", "without its last commits, which were not pushed")
        case Done() if has_moved_on(loop):
            return Status(TICKED, "Merged", "with later commits that Treadle has not proved")
        case Done(evidence=evidence) if loop[ShippingState].is_merged:
            return Status(*_EVIDENCE[evidence])._replace(title="Merged")
        case Done(evidence="verified") if loop.spec[PlanSpec].steps:
            is_whole = can_prove_all(loop) and not (loop.proof and loop.proof.concerns)
            why = "every step went from red to green" if is_whole else "what failed now passes"
            judged = count_judged(loop)
            rest = f"; {count(judged, 'step')} accepted without a proof" * bool(judged)
            own = count_supplied(loop)
            rest += f"; {count(own, 'step')} by the agent's own tests" * bool(own)
            return Status(VERIFIED, "Done", f"verified: {why}{rest}")
        case Done(evidence=evidence):
            return Status(*_EVIDENCE[evidence])
        case Stopped() | Exhausted() | Failed() if loop[ShippingState].is_merged:
            return Status(TICKED, "Merged", "as it was pushed; later work is not included")
        case Stopped(by=ShipTarget.forge):
            return Status(STOP_SIGN, "Stopped", "its pull request was closed")
        case Stopped():
            return Status(STOP_SIGN, "Stopped", "the work so far is kept")
        case Exhausted(limit="plateau"):
            return Status(FLAG, "No more gains", f"{PLATEAU} ticks in a row did not improve it")
        case Exhausted():
            title = "Out of ticks" if state.limit == "ticks" else "Out of money"
            return Status(FLAG, title, _limit(loop, state))
        case Failed(cause="agent") if loop.traits.is_proposed:
            return Status(CROSS, "Failed", "the assistant could not answer")
        case Failed(cause=cause):
            return Status(CROSS, "Failed", _CAUSES[cause])
        case _:
            assert_never(state)


@describe_job.register
def _(job: Prepare | Tick | GoBack | Prove | HandOver, loop: Loop) -> tuple[str, str]:
    match job:
        case Prepare() if loop.traits.is_proposed:
            return "Checking the plan", "running its checks on today's code"
        case Prepare():
            return "Preparing", "nothing is spent yet"
        case Tick():
            return "Running", f"tick {loop.budget.ticks + 1}{', then a pause' * loop.will_pause}"
        case GoBack(to=snapshot):
            return "Running", f"going back to {_place(snapshot.tick)}"
        case Prove():
            return "Proving", "on a fresh checkout"
        case HandOver():
            return "Running", "saving the branch"


def _place(tick: int | None) -> str:
    return f"tick {tick}" if tick else "the start"


def _busy(loop: Loop) -> Icon:
    return ARROWS if loop.baseline and not loop.traits.is_proposed else HOURGLASS


def doing(running: Running) -> str:
    return running.progress.activity or _DOING[running.progress.stage]


def _limit(loop: Loop, exhausted: Exhausted) -> str:
    budget = loop.budget
    if exhausted.limit == "ticks":
        return f"the agent has run {count(budget.ticks, 'time')}, which is its limit"
    if budget.left > 0 and loop[RaceState].standings:
        return f"what is left of {usd(budget.max_cost)} would not pay for another tick"
    if budget.left > 0:
        over = f"would go over the {usd(budget.max_cost)} limit"
        return f"another tick at {usd(budget.expected)} {over}"
    return f"reached the limit of {usd(budget.max_cost)}"


def why_message_waits(loop: Loop) -> str | None:
    """Why a message will not be read soon, if a person must act first."""
    if not loop.needs_a_person:
        return None
    if loop.waits_for(Approval, ReviewBlocked):
        return (
            f"Queued for loop `{loop.id}`. After `approve` or `reject`, the agent reads it in "
            "another tick, and any new commit is proved and reviewed again."
        )
    way_on = "`approve` or `reject`" if loop.needs_a_decision else "`resume`"
    way_on = "`unhalt`" if loop.waits_for(HaltHold) else way_on
    return f"Queued for loop `{loop.id}`, which stays as it is until someone says {way_on}."
