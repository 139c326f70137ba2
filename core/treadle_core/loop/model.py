from datetime import datetime, timedelta
from decimal import Decimal
from typing import get_args

from pydantic import AwareDatetime

from treadle_core.frozen import Frozen
from treadle_core.learning.knowledge import News, Recalled
from treadle_core.learning.wording import is_chatter
from treadle_core.loop.budget import Budget
from treadle_core.loop.duties import Audit, Matter, PullReview
from treadle_core.loop.evidence import (
    Baseline,
    Checkpoint,
    CheckRun,
    Delivery,
    Diffstat,
    IgnoredFiles,
    Proof,
)
from treadle_core.loop.levels import ReviewLevel, Risk, review_level
from treadle_core.loop.metrics import Climb
from treadle_core.loop.notes import Message, Notes, Snapshot
from treadle_core.loop.outcomes import AgentEnd, Failed, Resource
from treadle_core.loop.race.field import Lane, Race, Row, root_id
from treadle_core.loop.shipments import Feedback, PullRequest, Shipment
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import (
    Done,
    Ending,
    Errand,
    Exhausted,
    Hold,
    Job,
    Paused,
    Prepare,
    Queued,
    Racing,
    Reflect,
    Running,
    State,
    Stopped,
    Tick,
    Waiting,
)
from treadle_core.loop.verdicts import Advice, Round
from treadle_core.origin import Origin

REMIND_AFTER = timedelta(hours=4)


class Streaks(Frozen):
    """How many times in a row each kind of bad luck has come up."""

    idle: int = 0
    crashes: int = 0
    interruptions: int = 0
    false_claims: int = 0
    holds: int = 0
    stall_critiques: int = 0
    drops: int = 0


class LastTick(Frozen):
    end: AgentEnd
    output: str
    added_notes: bool


class Approved(Frozen):
    commit: str
    by: str


class Rejected(Frozen):
    paths: tuple[str, ...]
    why: str


class Seed(Frozen):
    """Where a fork branches off."""

    loop: str
    baseline: Baseline
    at: Snapshot


class Child(Frozen):
    id: str
    goal: str
    lent: Decimal
    # How it ended, in a sentence for the parent's agent. None while it lives.
    report: str | None = None


class Mark(Frozen):
    """How far a reflector has read."""

    ticks: int = 0
    message: int = 0


class Loop(Frozen):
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
    climb: Climb | None = None
    last_tick: LastTick | None = None
    proof: Proof | None = None
    approved: Approved | None = None
    rejected: Rejected | None = None
    delivery: Delivery | None = None
    messages: tuple[Message, ...] = ()
    messages_ever: int = 0
    streaks: Streaks = Streaks()
    last_hold: str | None = None
    # The ticks that led to the present code. A rewind drops those after its target.
    lineage: tuple[int, ...] = (0,)
    rewound_to: int | None = None
    will_pause: bool = False
    # The `since` of the wait that people were last reminded of.
    reminded_of: AwareDatetime | None = None
    seed: Seed | None = None
    parent: str | None = None
    children: tuple[Child, ...] = ()
    race: Race | None = None
    # For an attempt, whose race is its parent.
    lane: Lane | None = None
    advice: Advice | None = None
    round: Round | None = None
    shipment: Shipment | None = None
    # From the pull request: what the agent has yet to deal with, and the ids of all that came.
    feedback: tuple[Feedback, ...] = ()
    feedback_heard: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    # Ticks up to this one were made on an older base, so there is no going back to them.
    refreshed_after: int | None = None
    recalled: Recalled = Recalled()
    lessons_used: tuple[str, ...] = ()
    breaches: tuple[str, ...] = ()
    # What went wrong along the way, for a reflector.
    mishaps: tuple[str, ...] = ()
    has_new_mishaps: bool = False
    reflected_after: Mark = Mark()
    learned: tuple[News, ...] = ()
    # An operator has said to start, whatever stands in the way of the first check.
    goes_anyway: bool = False
    refused_hosts: tuple[str, ...] = ()
    ignored: IgnoredFiles | None = None

    @property
    def branch(self) -> str:
        return self.delivery.branch if self.delivery else f"treadle/{self.id}"

    @property
    def turn(self) -> int:
        """A button holds for one turn. One decision can lead to the next with no job between."""
        return self.jobs + self.decisions

    @property
    def has_ended(self) -> bool:
        return isinstance(self.state, Ending)

    @property
    def phase(self) -> str:
        """Its state, by the name that people and scripts know."""
        if not isinstance(self.state, Racing):
            return self.state.kind
        return self._foremost.state if self._foremost else "running"

    @property
    def _foremost(self) -> Row | None:
        is_racing = isinstance(self.state, Racing) and not self.state.cut_for
        return self.race.foremost if self.race and is_racing else None

    @property
    def is_at_rest(self) -> bool:
        return self.phase not in ("queued", "running")

    @property
    def is_stopping(self) -> bool:
        return isinstance(self.state, Running | Racing) and isinstance(self.state.cut_for, Stopped)

    @property
    def is_winding_down(self) -> bool:
        state = self.state
        return self.is_stopping or (
            isinstance(state, Running)
            and bool(state.cut_for or isinstance(state.job, Errand | Reflect))
        )

    @property
    def is_quiet(self) -> bool:
        """It has no card. A routine's loop gets one when it turns out to have work, or fails."""
        is_looking = self.baseline is None and not (
            self._is_stuck_at_the_start or isinstance(self.state, Failed)
        )
        return bool(self.lane or isinstance(self.matter, Audit) or (self.spec.duty and is_looking))

    @property
    def _is_stuck_at_the_start(self) -> bool:
        return self.decisions > 0 or (self.needs_a_person and self.reason not in (None, "halted"))

    @property
    def matter(self) -> Matter | None:
        return self.spec.duty.matter if self.spec.duty else None

    @property
    def scope(self) -> str:
        """What its hosts are filed under."""
        return self.spec.project.scope if self.spec.project else f"loop {root_id(self.id)}"

    @property
    def only_inspects(self) -> bool:
        return isinstance(self.matter, PullReview | Audit)

    @property
    def leaves_work(self) -> bool:
        """Whether it leaves a branch, a memory and lessons of its own."""
        return not (self.is_quiet or self.only_inspects)

    @property
    def has_a_result(self) -> bool:
        """Whether its checkpoint is a change that has passed on a fresh checkout."""
        return isinstance(self.state, Done) or bool(
            self.climb and self.climb.has_improved and (self.proof is None or self.proof.passed)
        )

    @property
    def has_a_change(self) -> bool:
        return self.checkpoint is not None and self.checkpoint.stat.files > 0

    @property
    def workpiece(self) -> Checkpoint:
        """What the next tick starts from."""
        assert self.checkpoint
        candidate = self.climb.candidate if self.climb else None
        return candidate.checkpoint if candidate else self.checkpoint

    @property
    def is_sent_back(self) -> bool:
        return self.present_round is not None and self.present_round.decision == "revise"

    @property
    def is_mending(self) -> bool:
        """Whether a reviewer or the pull request has asked for something that is not done yet."""
        return self.is_sent_back or bool(self.feedback or self.conflicts)

    def would_keep(self, value: Decimal) -> bool:
        """A tick that answers a reviewer or CI need only be no worse. A merge has no measure."""
        assert self.climb
        gain, noise = self.climb.metric.gain(self.climb.best, value), self.climb.noise
        return bool(self.conflicts) or (gain >= -noise if self.is_mending else gain > noise)

    @property
    def is_proved(self) -> bool:
        """Whether the present commit has passed its proof."""
        if self.proof is None or self.checkpoint is None:
            return False
        return self.proof.passed and self.proof.commit == self.checkpoint.commit

    @property
    def level(self) -> ReviewLevel:
        """As far as is known: some of what raises it is seen only by the proof."""
        proof, stat = self.proof, self.checkpoint.stat if self.checkpoint else Diffstat()
        risk = Risk(
            ships=self.spec.ship is not None,
            has_check=self.spec.check is not None,
            lines=stat.added + stat.removed,
            files=stat.files,
            touches_dependencies=bool(proof and proof.touches_dependencies),
            touches_sensitive=bool(proof and proof.touches_sensitive),
            touches_protected=bool(proof and proof.protected and proof.protected.needs_approval),
        )
        return review_level(risk, self.spec.review)

    @property
    def present_round(self) -> Round | None:
        is_current = self.round and self.checkpoint and self.round.commit == self.checkpoint.commit
        return self.round if is_current else None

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
    def pull_request(self) -> PullRequest | None:
        return self.shipment.pull_request if self.shipment else None

    @property
    def is_merged(self) -> bool:
        return self.pull_request is not None and self.pull_request.state == "merged"

    @property
    def has_unshipped_commits(self) -> bool:
        return bool(
            self.shipment and self.checkpoint and self.shipment.commit != self.checkpoint.commit
        )

    @property
    def was_red(self) -> bool:
        """Whether the check, or the tests that the loop added, failed on the base."""
        assert self.baseline
        assert self.proof
        return self.baseline.is_red or self.proof.new_tests_fail_on_base

    @property
    def hold(self) -> Hold | None:
        if isinstance(self.state, Waiting) and isinstance(self.state.reason, Hold):
            return self.state.reason
        return None

    @property
    def is_over_a_limit(self) -> bool:
        """For a race, whether the attempt that speaks for it is."""
        return self.phase == "waiting" and self.reason in get_args(Resource)

    @property
    def wakes_at(self) -> datetime | None:
        return self.hold.until if self.hold else None

    @property
    def needs_a_person(self) -> bool:
        if isinstance(self.state, Racing):
            return self._foremost is not None and self._foremost.needs_a_person
        is_on_its_own = self.wakes_at is not None or self.reason in ("children", "pull_request")
        return isinstance(self.state, Waiting | Paused) and not is_on_its_own

    @property
    def reminds_at(self) -> datetime | None:
        is_asking = (
            self.needs_a_person and isinstance(self.state, Waiting) and self.reason != "halted"
        )
        return self.since + REMIND_AFTER if is_asking and self.reminded_of != self.since else None

    @property
    def live_children(self) -> list[Child]:
        return [child for child in self.children if child.report is None]

    @property
    def reason(self) -> str | None:
        """A short code for why it is in its state."""
        match self.state:
            case Waiting(reason=reason):
                return reason.kind
            case Exhausted(limit=limit):
                return limit
            case Failed(cause=cause):
                return cause
            case Running(cut_for=cut_for) | Racing(cut_for=cut_for) if cut_for:
                return "stopping"
            case Racing() if self._foremost and self._foremost.state == "waiting":
                return self._foremost.reason
            case _:
                return None

    @property
    def unread(self) -> list[Message]:
        return [message for message in self.messages if message.read_in_tick is None]

    @property
    def corrections(self) -> list[Message]:
        """The messages that say something, since the last reflection."""
        since = self.reflected_after.message
        return [one for one in self.messages if one.number > since and not is_chatter(one.text)]

    @property
    def operators_corrections(self) -> list[Message]:
        """A message that came over MCP was written by an agent."""
        return [one for one in self.corrections if not one.sender.startswith("mcp:")]

    @property
    def cost(self) -> Decimal | None:
        """Spend so far, the running tick's included. None when the agent never reported any."""
        live = self.state.progress.spent if isinstance(self.state, Running) else Decimal(0)
        rows = self.race.rows if self.race else ()
        spent = self.budget.spent + (live or 0) + sum(r.cost - r.spent for r in rows if r.cost)
        return None if (live is None or self.budget.has_gaps) and not spent else spent

    def counting(self, **streaks: int) -> "Loop":
        return self.but(streaks=self.streaks.but(**streaks))
