"""What the worker and the reviewers are told of a plan."""

from treadle_core.jobs.markdown import report_of
from treadle_core.loop.model import Loop
from .state import PlanSpec, StepResult, results_of

_TO_THE_WORKER = (
    "The goal is met when every step is. Treadle runs each step's check after each tick, and again "
    "in the proof. The steps are fixed: if one is wrong, write `status: blocked` and ask. "
    "A tick that finishes a step gets a commit of its own, so give it a new `title:` line."
)
_TO_A_REVIEWER = (
    "An operator has agreed to these steps. Judge for yourself each that has no check, or one that "
    "cannot tell, and accept only if all of those are met."
)


def for_the_worker(loop: Loop) -> str:
    results, told = results_of(loop), [_TO_THE_WORKER, _listed(loop)]
    if paths := ", ".join(test.path for test in loop.spec[PlanSpec].acceptance_tests):
        told.append(f"These acceptance tests are put back as they were after each tick: {paths}.")
    still_open = [(number, one) for number, one in enumerate(results, 1) if not one.passed]
    # Nothing can tick off a step without a check before the review.
    for number, one in sorted(still_open, key=lambda pair: pair[1].step.check is None)[:1]:
        how = f" {report_of(one.run)}" if one.run else ""
        told += [f"Next is step {number}: {one.step.title}.{how}"] if one.step.check else []
    return "\n\n".join(told)


def for_a_reviewer(loop: Loop) -> str:
    return f"{_TO_A_REVIEWER}\n\n{_listed(loop)}"


def _listed(loop: Loop) -> str:
    return "\n".join(f"{number}. {_line(one)}" for number, one in enumerate(results_of(loop), 1))


def _line(one: StepResult) -> str:
    check = one.step.check
    if check is None:
        return f"[{'x' if one.passed else ' '}] {one.step.title} (no check: a reviewer judges it)"
    if one.passed and one.doubt:
        why = f"its check `{check}` {one.doubt}, and cannot tell if it is done"
        return f"[?] {one.step.title} ({why})"
    return f"[{'x' if one.passed else ' '}] {one.step.title} (check: `{check}`)"
