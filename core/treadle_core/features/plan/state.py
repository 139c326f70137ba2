"""A plan's steps and acceptance tests, and how far a loop has come with them."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import Field

from treadle_core.frozen import Frozen
from treadle_core.loop.evidence import Checkpoint, CheckRun, Milestone, StepsRun
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.spec import Heir, SpecPart
from treadle_core.loop.traits import Traits

MAX_STEPS = 20
MAX_TITLE_CHARACTERS = 200
MAX_CHECK_CHARACTERS = 1_000
TOO_LONG = (
    f"A step's check may have {MAX_CHECK_CHARACTERS:,} characters. Put a longer one in a script."
)


class Step(Frozen):
    title: str
    # Without one, a reviewer judges it.
    check: str | None = None

    @property
    def name(self) -> str:
        """What is the same each time that a person types its title."""
        return re.sub(r"[*`]", "", self.title).casefold().rstrip(".")


class AcceptanceTest(Frozen):
    path: str
    mode: str
    text: str
    # What the base has there, if anything.
    replaces: str | None = None


class PlanSpec(SpecPart):
    steps: tuple[Step, ...] = ()
    acceptance_tests: tuple[AcceptanceTest, ...] = ()
    # The loop's check is made of the steps', since there was no other.
    has_a_joined_check: bool = False

    @property
    def checks(self) -> tuple[str, ...]:
        return tuple(step.check for step in self.steps if step.check)

    def left_to(self, heir: Heir) -> Self:
        return self if heir.has_the_same_goal else type(self)()


class PlanStart(Frozen):
    """The base with the acceptance tests, and how it does."""

    checkpoint: Checkpoint
    check: CheckRun | None
    steps: StepsRun


class Stage(Frozen):
    """The files as they were when more steps passed than ever before."""

    tick: int
    passed: int
    # The titles of those that no earlier stage had met.
    meets: tuple[str, ...] = ()
    milestone: Milestone


class PlanState(LoopPart):
    start: PlanStart | None = Field(None, alias="plan_start")
    last_run: StepsRun | None = Field(None, alias="last_steps")
    stages: tuple[Stage, ...] = ()
    # The checks that passed on the code before some tick.
    passed_earlier: tuple[str, ...] = ()
    # The acceptance tests that a tick has changed.
    put_back: tuple[str, ...] = ()

    def traits(self, loop: Loop, so_far: Traits) -> Traits:
        if self.start is None:
            return so_far
        runs = self.start.steps.runs
        has_red_steps = any(run and not run.passed for run in runs)
        stages = (one for one in self.stages if one.milestone.base or loop.refreshed_after is None)
        return so_far._replace(
            has_red_steps=has_red_steps,
            has_steps_to_judge=any(run is None or _why_it_cannot_tell(run, runs) for run in runs),
            milestones=tuple(stage.milestone for stage in stages),
        )

    def inherited(self, source: Loop) -> Self:
        return self.but(last_run=None, passed_earlier=())

    def adopting(self, other: Self) -> Self:
        return other


class StepResult(NamedTuple):
    step: Step
    # None unless its check has been run.
    run: CheckRun | None
    passed: bool
    # Its check's run on the base.
    first: CheckRun | None
    # What keeps its check from telling whether it is done.
    doubt: str | None


def _why_it_cannot_tell(first: CheckRun, all_firsts: Sequence[CheckRun | None]) -> str | None:
    if first.passed:
        return "passed before the work"
    if sum(one is not None and one.command == first.command for one in all_firsts) > 1:
        return "serves another step too"
    narrower = (one for one in all_firsts if one and (one.ran or 0) < (first.ran or 0))
    of_others = {name for one in narrower for name in one.failed}
    is_borrowed = first.failing == len(first.failed) > 0 and of_others.issuperset(first.failed)
    return "has failed only in other steps' tests" if is_borrowed else None


def results_of(loop: Loop) -> list[StepResult]:
    steps, last = loop.spec[PlanSpec].steps, loop[PlanState].last_run
    runs, doubted = last.runs if last else [None] * len(steps), _in_doubt(loop)
    start = loop[PlanState].start
    firsts = start.steps.runs if start else [None] * len(steps)
    return [
        StepResult(
            step,
            run,
            bool(run and run.passed and run.command not in doubted)
            if step.check
            else loop.traits.is_accepted,
            first,
            _why_it_cannot_tell(first, firsts) if first else None,
        )
        for step, run, first in zip(steps, runs, firsts, strict=True)
    ]


def _in_doubt(loop: Loop) -> set[str]:
    """The checks whose red tests the proof has not seen pass as they were agreed."""
    proof, start = loop.proof, loop[PlanState].start
    if not (start and proof and proof.tests) or loop.approved:
        return set()
    unproved = {*proof.tests.broken, *proof.tests.missing}
    # A file that could not be loaded has failed under its own name.
    unproved |= {name[: end.start()] for name in unproved for end in re.finditer(r"::|\.", name)}
    return {run.command for run in start.steps.runs if run and unproved & {*run.failed}}


def never_named(loop: Loop) -> list[str]:
    """The acceptance tests of which no check, result or other such file speaks."""
    spec, start = loop.spec, loop[PlanState].start
    if not (start and loop.baseline):
        return []
    has_a_suite = spec.second_check and loop.baseline.heeds_the_second_check
    runs, tests = filter(None, (start.check, *start.steps.runs)), spec[PlanSpec].acceptance_tests
    said = " ".join(f"{run.command} {run.output} {' '.join(run.failed)}" for run in runs)
    return [
        test.path
        for test in tests
        if test.path.endswith(".sh") or not (has_a_suite or test.replaces is not None)
        if stem_of(test.path) not in ("conftest", "__init__")
        if stem_of(test.path) not in said + "".join(one.text for one in tests if one != test)
    ]


def stem_of(path: str) -> str:
    return path.rpartition("/")[2].lstrip(".").partition(".")[0]
