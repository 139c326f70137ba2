"""A plan's steps: as they are proposed, and as a checklist while a loop works on them."""

import re
from collections.abc import Iterator
from difflib import unified_diff

from pydantic import JsonValue

from treadle_core.features.plan.missing_checks import cannot_run, complaint, waits_for_a_test
from treadle_core.features.plan.state import (
    AcceptanceTest,
    PlanSpec,
    PlanState,
    StepResult,
    never_named,
    results_of,
)
from treadle_core.features.review.state import present_round
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.model import Loop
from treadle_core.text import one_line
from treadle_core.units import count
from treadle_core.workspace.path_patterns import TESTS
from treadle_core.workspace.shell_scripts import as_written, command_line
from .parts import Code, Line, Listing, Part, Span, Strong, bar

_NAMED_AS_A_CHECK = re.compile(r"(?i)(\b|_)(check|verify|accept(ance)?)(\b|_)")
_BY_A_REVIEWER = "no check, so a reviewer judges it"
_TO_BE_JUDGED = "for a reviewer to judge"


def progress(loop: Loop) -> Line | None:
    results = results_of(loop)
    return bar(sum(_is_met(one, loop) for one in results), len(results)) if results else None


def _is_met(one: StepResult, loop: Loop) -> bool:
    return one.passed and (loop.traits.is_accepted or not one.doubt)


def count_judged(loop: Loop) -> int:
    """The steps that no check can prove."""
    return sum(one.step.check is None or bool(one.doubt) for one in results_of(loop))


def count_supplied(loop: Loop) -> int:
    return sum(map(_lacked_a_test, results_of(loop)))


def _lacked_a_test(one: StepResult) -> bool:
    return one.first is not None and waits_for_a_test(one.first)


def what_is_counted(loop: Loop) -> str:
    """A reviewer's word is no proof."""
    return "Steps proved" if can_prove_all(loop) else "Steps met"


def can_prove_all(loop: Loop) -> bool:
    return bool(loop.spec[PlanSpec].steps) and not count_judged(loop)


def has_all_steps(loop: Loop) -> bool:
    return {one.passed for one in results_of(loop)} == {True}


def checklist(loop: Loop) -> Iterator[Part]:
    results = results_of(loop)
    is_at_work = loop.baseline and not loop.is_at_rest
    current = next((one for one in results if one.step.check and not one.passed), None)
    for one in results:
        mark, remark = _standing(one, loop)
        mark = "🔄" if is_at_work and one is current and mark == "⬜" else mark
        yield Line(f"{mark} {one.step.title}", remark and f" · {remark}")


def _standing(one: StepResult, loop: Loop) -> tuple[str, str]:
    review = present_round(loop)
    accepted = f"accepted {'by an operator' if review and review.overruled else 'in review'}"
    if one.step.check is None:
        return ("✅", f"no check; {accepted}") if one.passed else ("⬜", _TO_BE_JUDGED)
    if one.run is None:
        return "⬜", "not checked on the latest code" * bool(one.first)
    if not one.passed:
        fails_again = not one.run.passed and one.run.command in loop[PlanState].passed_earlier
        is_left = loop.has_ended and not one.run.passed
        return ("❌", "passed earlier, and fails now") if fails_again else ("⬜", "fails" * is_left)
    if one.doubt:
        said = f"its check {one.doubt}"
        is_met = _is_met(one, loop)
        return ("✅", f"{said}; {accepted}") if is_met else ("➖", f"{_TO_BE_JUDGED}: {said}")
    return "✅", "by a test or script that the agent supplied" * _lacked_a_test(one)


def put_back(loop: Loop) -> Iterator[Part]:
    if paths := one_line(", ".join(loop[PlanState].put_back), 300):
        yield Line(f"⚠️ The agent changed acceptance tests, and Treadle put them back: {paths}")


def proposed(loop: Loop) -> Iterator[Part]:
    # Imported here, because it loads the proof's code, which a quick command must not wait for.
    from treadle_core.features.plan.unrun_tests import never_selected

    results = results_of(loop)
    # All of them must fit in one message.
    room = min(300, 4_000 // max(1, len(results)))
    for number, one in enumerate(results, 1):
        yield Line(Strong(f"{number}. {one.step.title}"), "\n", *_at_the_start(one, room))
        if one.step.check == loop.spec.second_check and _has_old_failures(loop):
            yield Line("⚠️ Some old tests fail in it today. This step needs those mended too.")
    if any(len(one.step.check or "") > room for one in results):
        checks = (
            f"{n}. {as_written(one.step.check)}"
            for n, one in enumerate(results, 1)
            if one.step.check
        )
        yield Listing("\n".join(checks), f"{loop.id}-checks.txt", keep="none")
    if tests := loop.spec[PlanSpec].acceptance_tests:
        what = f"{count(len(tests), 'file')}, which the agent will not be able to change"
        yield Line("\n", Strong("Acceptance tests"), f"  {what}")
        if old := ", ".join(test.path for test in tests if test.replaces is not None):
            yield Line(f"⚠️ Starting also approves changes to existing tests: {one_line(old, 500)}")
        if code := one_line(", ".join(_outside_the_tests(tests)), 300):
            advice = "If the work belongs there, reply to say so."
            yield Line(f"⚠️ That also locks {code}. {advice}")
        if unused := one_line(", ".join(never_named(loop)), 300):
            yield Line(f"⚠️ No check names {unused}, so that may never be run.")
        if spare := one_line(", ".join(never_selected(loop.spec[PlanSpec])), 300):
            advice = "It stays, and would block any run of all tests. Reply to have it taken out."
            yield Line(f"⚠️ No step picks the test {spare}. {advice}")
        texts = map(_as_shown, tests)
        yield Listing("\n\n".join(texts), f"{loop.id}-acceptance-tests.txt")


def _has_old_failures(loop: Loop) -> bool:
    return loop.baseline is not None and loop.baseline.second_check_passed_in_part


def steps_data(loop: Loop) -> list[JsonValue]:
    return [
        {**one.step.model_dump(), "passed": one.passed, "remark": _remark(one)}
        for one in results_of(loop)
    ]


def _outside_the_tests(tests: tuple[AcceptanceTest, ...]) -> list[str]:
    others = (test.path for test in tests if not TESTS.match_file(test.path))
    return [path for path in others if not _NAMED_AS_A_CHECK.search(path)]


def _as_shown(test: AcceptanceTest) -> str:
    if test.replaces is None:
        return f"# {test.path}\n{test.text.rstrip()}"
    versions = test.replaces.splitlines(), test.text.splitlines()
    return "\n".join(unified_diff(*versions, test.path, test.path, lineterm=""))


def _at_the_start(one: StepResult, room: int) -> tuple[Span, ...]:
    if one.step.check is None:
        return (_BY_A_REVIEWER.capitalize(),)
    run, how = one.run, one_line(_remark(one), 110)
    if one.doubt:
        why = "already passes" if one.passed else f"{how}, and {one.doubt}"
        how = f"⚠️ {why}, so a reviewer judges it"
    elif run:
        is_odd = cannot_run(run) or run.skipped_acceptance_tests
        how = f"⚠️ {how}" if is_odd else f"{how}, as it should"
    return Code(command_line(one.step.check, room)), f"  {how}"


def _remark(one: StepResult) -> str:
    if one.run is None:
        return "not run yet" if one.step.check else _BY_A_REVIEWER
    if one.run.passed:
        too = f": it {one.doubt}" if one.doubt else ""
        return (
            f"passes{too}" if one.passed else "passes, but not with its tests as they were agreed"
        )
    if one.run.skipped_acceptance_tests:
        skipped = count(one.run.skipped_acceptance_tests, "acceptance test")
        return f"skips {skipped}, which must run for it to pass"
    return why_it_cannot_run(one.run) if cannot_run(one.run) else "fails for now"


def why_it_cannot_run(run: CheckRun) -> str:
    has_looked = run.ran_no_tests and "No module named" not in complaint(run)
    why = "it found no test" if has_looked else complaint(run) or f"it {run.result}"
    return f"cannot run: {one_line(why, 200)}"
