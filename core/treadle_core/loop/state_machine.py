"""The one function through which a loop changes, and the posts that each change calls for."""

from datetime import datetime

from treadle_core.errors import Refused
from treadle_core.text import one_line
from . import events, mailbox, operator_actions
from .after_job import after_job
from .apply_outcome import apply_outcome
from .events import Event
from .hooks import RULES, Notice, first_answer
from .model import Loop
from .outcomes import Failed
from .records import Decision
from .states import Delegated, HaltHold, InstantJob, Queued, RefusedHosts, Running, Stopped, Waiting
from .transitions import hold, resume_job, run


def advance(loop: Loop, event: Event, now: datetime) -> Loop:
    """The loop after `event`.

    A report that comes late or twice changes nothing. An operator's request that does not apply
    raises `Refused`.
    """
    asked = _as_asked(loop, event) if isinstance(event, events.Control) else loop
    after = first_answer(lambda rules: rules.handle(asked, event)) or _handle(asked, event, now)
    if isinstance(event, events.Control) and (decision := _decision(loop, event, after)):
        after = after.but(last_decision=decision)
    has_moved = (after.phase, after.turn) != (loop.phase, loop.turn)
    return after.but(since=now) if has_moved else after


def give_up(loop: Loop, event: Event, trace: str, now: datetime) -> Loop:
    """The loop after an `event` for which its rules raised an error. It asks no feature."""
    if isinstance(event, events.Finished) and isinstance(loop.state, Running):
        try:
            loop = apply_outcome(loop, loop.state, event)
        except Exception:
            loop = loop.but(budget=loop.budget.charged(event.cost, for_a_tick=False))
    detail = "Treadle met an error in its own rules. The work so far is kept."
    return loop.but(state=Failed(cause="internal", detail=detail, output=trace), since=now)


def notices(before: Loop, after: Loop) -> list[Notice]:
    """What the loop's conversation should hear about a change. A streak is told once."""
    state, told = after.state, list[Notice]()
    if after.last_decision != before.last_decision and _is_posted(before):
        told.append("decided")
    if after.outputs != before.outputs:
        told.append("outputs")
    if after.traits.is_quiet:
        return [*told, "rest"] if _is_posted(after) and state != before.state else told
    if before.waits_for(HaltHold) and not after.is_at_rest:
        told.append("unhalted")
    if (before.streaks.false_claims, after.streaks.false_claims) == (0, 1):
        told.append("false_claim")
    told += (notice for rules in RULES for notice in rules.notices(before, after))
    is_old_news = state == before.state or (after.wakes_at and after.streaks.holds > 1)
    # Its card is then the last thing in the thread, or the plan's post shows who cancelled it.
    is_plain = before.jobs <= 1 or before.needs_a_person
    is_cancelled = isinstance(state, Stopped) and after.traits.is_proposed and is_plain
    if after.is_at_rest and not (isinstance(state, Delegated) or is_old_news or is_cancelled):
        told.append("rest")
    if after.reminded_of != before.reminded_of:
        told.append("reminder")
    return told


def _is_posted(loop: Loop) -> bool:
    is_always_posted = isinstance(loop.state, Waiting) and loop.state.reason.is_always_posted
    return is_always_posted or not loop.traits.is_quiet


def _decision(before: Loop, event: events.Control, after: Loop) -> Decision | None:
    old, new = ((one.budget.max_ticks, one.budget.max_cost) for one in (before, after))
    was_waiting = before.needs_a_person or before.has_ended
    if old == new and not (was_waiting and after.state != before.state):
        return None
    text = getattr(event, "text", "") or getattr(event, "why", "")
    decision = Decision(by=event.by, kind=event.kind, text=one_line(text, 200), turn=before.turn)
    return decision.but(has_new_limits=old != new, about=before.reason)


def _as_asked(loop: Loop, event: events.Control) -> Loop:
    if event.seen not in (None, loop.turn):
        raise Refused(
            f"Loop {loop.id} has moved on since that button was drawn. "
            f"`status {loop.id}` shows where it stands."
        )
    if isinstance(event, events.Approve) and event.host and not loop.waits_for(RefusedHosts):
        raise Refused(f"Loop {loop.id} is not waiting for a host. Use `approve {loop.id}` alone.")
    return loop.but(decisions=loop.decisions + isinstance(event, events.Approve | events.Reject))


def _handle(loop: Loop, event: Event, now: datetime) -> Loop:
    match event, loop.state:
        case events.Stop() as stop, _:
            return operator_actions.stop(loop, stop)
        case events.Pause(), _:
            return operator_actions.pause(loop)
        case events.Resume() as resume, _:
            return operator_actions.resume(loop, resume)
        case events.Approve() as approve, _:
            return operator_actions.approve(loop, approve)
        case events.Reject() as reject, _:
            return operator_actions.reject(loop, reject)
        case events.Rewind() as rewind, _:
            return operator_actions.rewind(loop, rewind)
        case events.Say() as say, _:
            return mailbox.say(loop, say, now)
        case events.Edited() as edited, _:
            return mailbox.edit(loop, edited)
        case events.Admitted(), Queued(job=job):
            return run(loop, job)
        case events.Held(hold=reason), Queued(job=job):
            return hold(loop, reason, then=job)
        case events.Held(hold=reason), Running(cut_for=None) as running:
            is_instant = isinstance(running.job, InstantJob)
            return loop if is_instant else loop.but(state=running.but(cut_for=reason))
        case events.Released(), Waiting(then=job) if loop.wakes_at or loop.waits_for(HaltHold):
            return resume_job(loop, job)
        case events.Progressed(job=loop.jobs, progress=progress), Running() as running:
            return loop.but(state=running.but(progress=progress))
        case events.Finished(job=loop.jobs) as finished, Running() as running:
            return after_job(loop, running, finished, now)
        case events.Charged(usd=more), _:
            return loop.but(budget=loop.budget.but(spent=loop.budget.spent + more))
        case events.Reminded(), _ if loop.reminds_at:
            return loop.but(reminded_of=loop.since)
        case events.Reconfigured(setup=setup, copied=copied), _:
            project = loop.spec.project and loop.spec.project.but(copied=copied)
            return loop.but(spec=loop.spec.but(setup=setup, project=project))
        case _:
            return loop
