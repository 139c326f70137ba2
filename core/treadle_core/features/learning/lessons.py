"""A lesson, and the events that take it from a hint to a rule, and at last to a guard."""

from datetime import datetime, timedelta
from typing import Literal, assert_never

from pydantic import AwareDatetime

from treadle_core.errors import Refused
from treadle_core.frozen import Frozen
from .guards import Guard

LessonStage = Literal["lesson", "rule", "guard", "retired"]

MAX_CHARACTERS = 500
LOOPS_FOR_A_RULE = 3
USES_FOR_A_GUARD = 10
LOOPS_FOR_A_GUARD = 3
QUIET_TIME = timedelta(days=30)
RETIRE_AFTER = timedelta(days=60)
TREADLE = "Treadle"
_RECEIPTS_KEPT = 20
_AT_ONCE = "`rules add` with a guard's option makes one at once."

Observation = Literal["applied", "held", "contradicted", "repeated", "unused"]


class LessonVersion(Frozen):
    """All of a lesson that a change can alter, and so all that a revert brings back."""

    text: str
    stage: LessonStage = "lesson"
    # An operator wrote these very words, or has clicked to accept them.
    vouched: bool = False
    # In force only at the stage of that name. Before it, this is a suggestion.
    guard: Guard | None = None


class Receipt(Frozen):
    at: AwareDatetime
    by: str
    what: str
    # None where the change can be reverted no further.
    before: LessonVersion | None


class Proposal(Frozen):
    """Other words for a lesson, which only an operator can put in its place."""

    kind: Literal["rewording", "contradiction"]
    text: str
    evidence: str


class Lesson(Frozen):
    id: str
    project: str
    form: LessonVersion
    source_loop: str | None
    used_at: AwareDatetime
    # Rises with each change or proposal, so that a stale button is refused.
    version: int = 0
    receipts: tuple[Receipt, ...] = ()
    proposal: Proposal | None = None
    # Ticks that had it in their prompt, and the latest of their loops.
    applied: int = 0
    applied_in: tuple[str, ...] = ()
    # Loops that had it in a prompt and ended as done, in all and since it was last demoted.
    held: int = 0
    held_in: tuple[str, ...] = ()
    contradictions: int = 0
    # How often it was learned again. That makes it likelier to be offered, and no more trusted.
    repeats: int = 0
    reversed_at: AwareDatetime | None = None

    @property
    def confidence(self) -> float:
        return (self.held + 1) / (self.held + 2 * self.contradictions + 2)

    @property
    def has_earned_a_rule(self) -> bool:
        return self.form.stage == "lesson" and len(self.held_in) >= LOOPS_FOR_A_RULE

    def why_no_guard(self, now: datetime) -> str | None:
        if self.reversed_at and now < (until := self.reversed_at + QUIET_TIME):
            return f"it was reversed lately, and must stand until {until:%-d %b %Y}"
        if self.applied < USES_FOR_A_GUARD or len(self.applied_in) < LOOPS_FOR_A_GUARD:
            return (
                f"it must have applied {USES_FOR_A_GUARD} times in {LOOPS_FOR_A_GUARD} loops, "
                f"and so far has {self.applied} in {len(self.applied_in)}"
            )
        return None

    def offer(self, now: datetime) -> Literal["rule", "guard"] | None:
        """The stage that one click would take it to, if it has earned that."""
        if self.has_earned_a_rule:
            return "rule"
        is_ready = self.form.stage == "rule" and self.form.guard and not self.why_no_guard(now)
        return "guard" if is_ready else None


class Observed(Frozen):
    kind: Observation
    loop: str


class Proposed(Frozen):
    kind: Literal["proposed"] = "proposed"
    loop: str
    proposal: Proposal


class Decided(Frozen):
    kind: Literal["promote", "demote", "remove", "revert", "accept", "dismiss", "restate"]
    by: str
    guard: Guard | None = None
    # For a button: the version of the lesson that it was drawn for.
    seen: int | None = None


LessonEvent = Observed | Proposed | Decided


def evolve(lesson: Lesson, event: LessonEvent, now: datetime) -> Lesson:
    match event:
        case Observed():
            return _observed(lesson, event, now)
        case Proposed(proposal=proposal):
            return lesson.but(proposal=proposal, version=lesson.version + 1)
        case Decided():
            if event.seen not in (None, lesson.version):
                raise Refused(f"{lesson.id} has changed since that button was drawn.")
            return _decided(lesson, event, now)
        case _:
            assert_never(event)


def _observed(lesson: Lesson, seen: Observed, now: datetime) -> Lesson:
    stage = lesson.form.stage
    match seen.kind:
        case "applied":
            loops = _with(lesson.applied_in, seen.loop)
            return lesson.but(applied=lesson.applied + 1, applied_in=loops, used_at=now)
        case "held":
            return _held(lesson, seen.loop, now)
        case "contradicted":
            loops = tuple(loop for loop in lesson.applied_in if loop != seen.loop)
            lesson = lesson.but(contradictions=lesson.contradictions + 1, applied_in=loops)
            lesson = lesson.but(held_in=(), reversed_at=now)
            # It is a reflector that reports this, and no agent's word may switch off a guard.
            why = f"contradicted in loop {seen.loop}"
            return _change(lesson, TREADLE, why, now, stage="lesson") if stage == "rule" else lesson
        case "repeated":
            lesson = lesson.but(repeats=lesson.repeats + 1, used_at=now)
            was_unused = stage == "retired" and lesson.receipts[-1].by == TREADLE
            if was_unused:
                return _change(lesson, TREADLE, "learned again", now, stage="lesson")
            return lesson
        case "unused":
            return _change(lesson, TREADLE, "retired as unused", now, stage="retired")
        case _:
            assert_never(seen.kind)


def _held(lesson: Lesson, loop: str, now: datetime) -> Lesson:
    if loop not in lesson.applied_in or loop in lesson.held_in:
        return lesson
    lesson = lesson.but(held=lesson.held + 1, held_in=_with(lesson.held_in, loop))
    if lesson.has_earned_a_rule and lesson.form.vouched and lesson.proposal is None:
        return _change(lesson, TREADLE, "held in three loops", now, stage="rule")
    return lesson


def _decided(lesson: Lesson, decided: Decided, now: datetime) -> Lesson:
    by, stage = decided.by, lesson.form.stage
    match decided.kind:
        case "promote":
            return _promoted(lesson, decided, now)
        case "restate":
            guard = decided.guard or lesson.form.guard
            to = "guard" if decided.guard or stage == "guard" else "rule"
            return _change(lesson, by, "stated again", now, stage=to, guard=guard, vouched=True)
        case "demote":
            if stage not in ("rule", "guard"):
                raise Refused(f"{lesson.id} is no rule or guard. Use `rules remove {lesson.id}`.")
            lesson = lesson.but(reversed_at=now, held_in=())
            lower = "rule" if stage == "guard" else "lesson"
            return _change(lesson, by, "demoted", now, stage=lower)
        case "remove":
            return _change(lesson.but(proposal=None), by, "removed", now, stage="retired")
        case "revert":
            return _reverted(lesson, by, now)
        case "accept" | "dismiss":
            return _answered_proposal(lesson, by, now, accept=decided.kind == "accept")
        case _:
            assert_never(decided.kind)


def _promoted(lesson: Lesson, decided: Decided, now: datetime) -> Lesson:
    if lesson.form.stage in ("lesson", "retired"):
        if decided.guard:
            raise Refused(f"{lesson.id} must be a rule before it is a guard. {_AT_ONCE}")
        return _change(lesson, decided.by, "made a rule", now, stage="rule", vouched=True)
    if lesson.form.stage == "guard":
        raise Refused(f"{lesson.id} is a guard already.")
    if why_not := lesson.why_no_guard(now):
        raise Refused(f"{lesson.id} cannot become a guard yet: {why_not}. {_AT_ONCE}")
    if (guard := decided.guard or lesson.form.guard) is None:
        raise Refused(
            f"Say how code can decide {lesson.id}, as with --deny-path. See `help rules`."
        )
    return _change(lesson, decided.by, "made a guard", now, stage="guard", guard=guard)


def _answered_proposal(lesson: Lesson, by: str, now: datetime, *, accept: bool) -> Lesson:
    proposal, form = lesson.proposal, lesson.form
    if proposal is None:
        raise Refused(f"Nothing is proposed for {lesson.id}.")
    lesson = lesson.but(proposal=None, version=lesson.version + 1)
    was_demoted = any(
        last.by == TREADLE and last.before and last.before.stage == "rule"
        for last in lesson.receipts[-1:]
    )
    if not accept:
        return _change(lesson, by, "kept", now, stage="rule") if was_demoted else lesson
    if proposal.kind == "rewording":
        return _change(lesson, by, "reworded", now, text=proposal.text, vouched=True)
    # The old words' guard and record say nothing about words that go against them.
    lesson = lesson.but(held=0, held_in=(), applied=0, applied_in=(), contradictions=0)
    stage = "rule" if was_demoted or form.stage != "lesson" else "lesson"
    return _change(
        lesson, by, "replaced", now, text=proposal.text, vouched=True, guard=None, stage=stage
    )


def _reverted(lesson: Lesson, by: str, now: datetime) -> Lesson:
    """Each revert undoes the latest change that still stands."""
    revertible = [receipt for receipt in lesson.receipts if receipt.before]
    if not revertible:
        raise Refused(f"{lesson.id} has no change to revert.")
    last = revertible[-1]
    assert last.before
    kept = tuple(r.but(before=None) if r is last else r for r in lesson.receipts)
    receipt = Receipt(at=now, by=by, what=f"reverted “{last.what}”", before=None)
    return lesson.but(
        form=last.before, receipts=(*kept, receipt)[-_RECEIPTS_KEPT:], version=lesson.version + 1
    )


def new_lesson(
    lesson_id: str, project: str, form: LessonVersion, by: str, loop: str | None, now: datetime
) -> Lesson:
    receipt = Receipt(at=now, by=by, what="added", before=form.but(stage="retired"))
    return Lesson(
        id=lesson_id, project=project, form=form, source_loop=loop, used_at=now, receipts=(receipt,)
    )


def _change(lesson: Lesson, by: str, what: str, now: datetime, **changes: object) -> Lesson:
    form = lesson.form.but(**changes)
    if form == lesson.form:
        return lesson
    receipts = (*lesson.receipts, Receipt(at=now, by=by, what=what, before=lesson.form))
    return lesson.but(
        form=form, receipts=receipts[-_RECEIPTS_KEPT:], used_at=now, version=lesson.version + 1
    )


def _with(loops: tuple[str, ...], loop: str) -> tuple[str, ...]:
    return loops if loop in loops else (*loops, loop)[-200:]
