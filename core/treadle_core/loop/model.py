"""The record of one loop, and what derives from it."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from functools import reduce
from typing import Any, Self

from pydantic import AwareDatetime, Field

from treadle_core.frozen import Extensible, Frozen
from treadle_core.origin import Origin
from treadle_core.text import tail
from treadle_core.units import usd
from .budget import Budget
from .evidence import Baseline, Checkpoint, CheckRun, Delivery, IgnoredFiles, Outputs, Proof
from .notes import Account, LeftOut, Message, Notes
from .outcomes import Failed
from .records import Approved, Decision, ForkPoint, LastTick, Streaks
from .spec import Spec
from .states import (
    ClosingJob,
    Delegated,
    Done,
    Ending,
    Exhausted,
    HaltHold,
    Hold,
    InstantJob,
    Job,
    Paused,
    Prepare,
    Queued,
    Reason,
    Running,
    State,
    Stopped,
    Tick,
    Waiting,
)
from .traits import Standing, Traits

REMIND_AFTER = timedelta(hours=4)
_MISHAPS_KEPT = 6


class LoopPart(Frozen):
    """What a feature adds to every loop."""

    def traits(self, loop: "Loop", so_far: Traits) -> Traits:
        return so_far

    def inherited(self, source: "Loop") -> Self:
        """For a new loop that goes on from the work of `source`, whose part this is."""
        return type(self)()

    def adopting(self, other: Self) -> Self:
        """For a loop that takes over the work of another as its own."""
        return self


class Loop(Extensible):
    parts: Mapping[type[Frozen], LoopPart] = Field(default_factory=dict, exclude=True)
    id: str
    origin: Origin
    spec: Spec
    budget: Budget
    notes: Notes
    created_at: AwareDatetime
    # When it entered its present state.
    since: AwareDatetime
    state: State = Queued(job=Prepare())
    # Jobs started so far, which makes it the number of the one that is running.
    jobs: int = 0
    decisions: int = 0
    baseline: Baseline | None = None
    checkpoint: Checkpoint | None = None
    seen_trees: tuple[str, ...] = ()
    check: CheckRun | None = None
    # Failing tests at the start and after each tick, where they could be counted.
    trend: tuple[int, ...] = ()
    check_history: tuple[str, ...] = ()
    last_tick: LastTick | None = None
    proof: Proof | None = None
    approved: Approved | None = None
    delivery: Delivery | None = None
    messages: tuple[Message, ...] = ()
    # Nothing, unless the loop was read for a quick look.
    left_out: LeftOut = Field(LeftOut(), alias="earlier_messages")
    messages_ever: int = 0
    streaks: Streaks = Streaks()
    last_hold: str | None = None
    # The ticks that led to the present code. A rewind drops those after its target.
    lineage: tuple[int, ...] = (0,)
    rewound_to: int | None = None
    will_pause: bool = False
    # The `since` of the wait that people were last reminded of.
    reminded_of: AwareDatetime | None = None
    fork_point: ForkPoint | None = Field(None, alias="seed")
    parent: str | None = None
    # Files in which the merge of a newer base left markers.
    conflicts: tuple[str, ...] = ()
    # Ticks up to this one were made on an older base, so there is no going back to them.
    refreshed_after: int | None = None
    # What keeps the present commit from being done, each in a sentence.
    breaches: tuple[str, ...] = ()
    # What went wrong along the way, and whether any of it is new since it was last looked at.
    mishaps: tuple[str, ...] = ()
    has_new_mishaps: bool = False
    # An operator has said to start, whatever stands in the way of the first check.
    goes_anyway: bool = False
    refused_hosts: tuple[str, ...] = ()
    ignored: IgnoredFiles | None = None
    # Of the last run that left any.
    outputs: Outputs | None = None
    last_decision: Decision | None = None

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """No loop can be made that holds the check or the proof of another commit than its own."""
        copy = super().model_copy(update=update, deep=deep)
        commit = copy.checkpoint.commit if copy.checkpoint else None
        evidence = {"check": copy.check, "proof": copy.proof}
        stale = [name for name, one in evidence.items() if one and one.commit not in (commit, None)]
        return copy.model_copy(update=dict.fromkeys(stale)) if stale else copy

    @property
    def branch(self) -> str:
        return self.delivery.branch if self.delivery else f"treadle/{self.id}"

    @property
    def base(self) -> str:
        """This and `commit` are for a loop that has been prepared."""
        assert self.baseline
        return self.baseline.start.commit

    @property
    def commit(self) -> str:
        assert self.checkpoint
        return self.checkpoint.commit

    @property
    def turn(self) -> int:
        """A button holds for one turn. One decision can lead to the next with no job between."""
        return self.jobs + self.decisions

    @property
    def has_ended(self) -> bool:
        return isinstance(self.state, Ending)

    @property
    def traits(self) -> Traits:
        return reduce(lambda so_far, part: part.traits(self, so_far), self.parts.values(), Traits())

    @property
    def phase(self) -> str:
        """Its state, by the name that people and scripts know."""
        return self._standing.phase

    @property
    def reason(self) -> str | None:
        """A short code for why it is in its state. It is for showing; rules use `waits_for`."""
        return self._standing.reason

    @property
    def needs_a_person(self) -> bool:
        return self._standing.needs_a_person

    @property
    def _standing(self) -> Standing:
        match state := self.state:
            case Waiting(reason=reason):
                return Standing(
                    state.kind, reason.kind, reason.needs_a_person and not self.wakes_at
                )
            case Exhausted(limit=why) | Failed(cause=why):
                return Standing(state.kind, why, False)
            case Running() | Delegated() if state.cut_for:
                return Standing("running", "stopping", False)
            case Delegated():
                return self.traits.delegate or Standing("running", None, False)
            case _:
                return Standing(state.kind, None, isinstance(state, Paused))

    def waits_for(self, *reasons: type[Reason]) -> bool:
        phase, kind, _ = self._standing
        return phase == "waiting" and issubclass(Reason.kinds[kind or ""], reasons)

    @property
    def is_asking(self) -> bool:
        """Whether it needs a person for more than a pause or the halt."""
        return self.needs_a_person and self.waits_for(Reason) and not self.waits_for(HaltHold)

    @property
    def needs_a_decision(self) -> bool:
        """Whether only `approve` or `reject` would move it on."""
        if not self.is_asking or self.waits_for(Hold):
            return False
        return not Reason.kinds[self.reason or ""].ends_with_a_message

    @property
    def is_at_rest(self) -> bool:
        return self.phase not in ("queued", "running")

    @property
    def is_stopping(self) -> bool:
        return isinstance(self.state, Running | Delegated) and isinstance(
            self.state.cut_for, Stopped
        )

    @property
    def is_winding_down(self) -> bool:
        state = self.state
        return self.is_stopping or (
            isinstance(state, Running)
            and bool(state.cut_for or isinstance(state.job, InstantJob | ClosingJob))
        )

    @property
    def scope(self) -> str:
        """What its hosts are filed under."""
        return self.spec.project.scope if self.spec.project else f"loop {root_id(self.id)}"

    @property
    def leaves_work(self) -> bool:
        """Whether it leaves a branch of its own."""
        traits = self.traits
        return not (traits.is_quiet or traits.only_inspects or traits.is_proposed)

    @property
    def account(self) -> Account:
        return self.traits.account or Account(self.notes.title, self.notes.summary)

    @property
    def files(self) -> tuple[str, ...]:
        """Those that came with its request or with a message."""
        later = (name for message in self.messages for name in message.files)
        return tuple(dict.fromkeys((*self.spec.files, *later)))

    @property
    def has_a_change(self) -> bool:
        return self.checkpoint is not None and self.checkpoint.stat.files > 0

    @property
    def workpiece(self) -> Checkpoint:
        """What the next tick starts from."""
        assert self.checkpoint
        return self.traits.candidate or self.checkpoint

    @property
    def is_mending(self) -> bool:
        """Whether a request for changes, or a merge's conflict, is still open."""
        return self.traits.is_sent_back or bool(self.conflicts)

    @property
    def is_proved(self) -> bool:
        """Whether the present commit has passed its proof."""
        return self.proof is not None and self.proof.passed

    @property
    def next_job(self) -> Job | None:
        match self.state:
            case Queued(job=job) | Running(job=job) | Waiting(then=job) | Paused(then=job):
                return job
            case _:
                return None

    @property
    def likely_cost(self) -> Decimal:
        """Of its next job, with an agent that reports only afterwards."""
        is_a_tick = isinstance(self.next_job, Tick)
        return self.budget.expected if is_a_tick else self.budget.expected_of_review

    @property
    def is_verified(self) -> bool:
        return isinstance(self.state, Done) and self.state.evidence == "verified"

    @property
    def went_red_to_green(self) -> bool:
        """By its own change, in the proof of the present commit."""
        return self.proof is not None and self.proof.went_red_to_green and self.has_a_change

    @property
    def hold(self) -> Hold | None:
        reason = self.state.reason if isinstance(self.state, Waiting) else None
        return reason if isinstance(reason, Hold) else None

    @property
    def reminds_at(self) -> datetime | None:
        is_due = self.is_asking and isinstance(self.state, Waiting)
        return self.since + REMIND_AFTER if is_due and self.reminded_of != self.since else None

    @property
    def wakes_at(self) -> datetime | None:
        return self.hold.until if self.hold else None

    @property
    def unread(self) -> list[Message]:
        return [message for message in self.messages if message.read_in_tick is None]

    @property
    def can_read_first(self) -> bool:
        """Whether it has a message to read, and room for the tick that would."""
        return bool(self.unread) and not self.budget.limit_hit

    @property
    def cost(self) -> Decimal | None:
        """Spend so far, the running tick's included. None when the agent never reported any."""
        live = self.state.progress.spent if isinstance(self.state, Running) else Decimal(0)
        spent = self.budget.spent + (live or 0) + self.traits.spent_elsewhere
        return None if (live is None or self.budget.has_gaps) and not spent else spent

    @property
    def cost_in_words(self) -> str:
        """For a cost that is known, at least in part."""
        how = "about " if self.budget.guessed_for else "at least " if self.budget.has_gaps else ""
        return how + usd(self.cost or Decimal(0))

    def rewritten_as(self, checkpoint: Checkpoint | None) -> "Loop":
        """For a new commit of the files that it has."""
        if checkpoint is None or checkpoint == self.checkpoint:
            return self
        check = self.check and self.check.for_the_same_files(checkpoint)
        return self.but(checkpoint=checkpoint, check=check)

    def with_mishap(self, what: str, detail: str = "") -> "Loop":
        mishaps = (*self.mishaps, f"{what}\n{tail(detail, 1_000)}".strip())[-_MISHAPS_KEPT:]
        return self.but(mishaps=mishaps, has_new_mishaps=True)

    def counting(self, **streaks: int) -> "Loop":
        return self.but(streaks=self.streaks.but(**streaks))

    def inherited_parts(self) -> list[LoopPart]:
        """For a new loop that goes on from this one's work."""
        return [part.inherited(self) for part in self.parts.values()]


def member_id(root: str, number: int) -> str:
    """For a loop that works for `root`, and shares its commits, its files and its thread."""
    return f"{root}-{number}"


def root_id(loop_id: str) -> str:
    return loop_id.partition("-")[0]
