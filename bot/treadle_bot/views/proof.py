"""What a proof has shown: the tests by name, the concerns, and why it is or is not verified."""

import re
from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from treadle_core.features.plan.state import PlanSpec
from treadle_core.loop.evidence import CheckRun, Proof, TestChanges
from treadle_core.loop.model import Loop
from treadle_core.text import head
from treadle_core.units import count
from treadle_core.workspace.path_patterns import STEERING
from .evidence import output_of
from .network import listed
from .parts import Aside, Code, Line, Listing, Part, Span, Strong, marked_up

_NAMES_SHOWN = 5
_PLACE = re.compile(r"^(?:[^\s[]+::|(?:\w+\.)+(?=test\w*$(?<!py)))")
_TITLES = {
    "fixed": "Tests fixed",
    "added": "Tests added",
    "broken": "Old tests that fail as they were written",
    "missing": "Tests that no longer run",
    "replaced": "Tests replaced",
    "skipped": "Tests skipped",
    "flaky": "Tests that were flaky already",
}


def proof_data(loop: Loop, *, is_verified: bool) -> dict[str, JsonValue] | None:
    if (proof := loop.proof) is None:
        return None
    return {
        "verified": is_verified,
        "why": why(loop, is_verified=is_verified),
        "commit": proof.commit,
        "concerns": [concern.model_dump() for concern in proof.concerns],
        "tests": (proof.tests or TestChanges()).model_dump(mode="json"),
        "failing": [*proof.run.failed] if proof.run else [],
        "tests_seen": proof.tests is not None or bool(proof.run and proof.run.ran),
        "edited_tests": [*proof.edited_tests],
        "settings": [*proof.protected.settings] if proof.protected else [],
    }


def why(loop: Loop, *, is_verified: bool) -> str:
    proof = loop.proof
    assert proof
    if is_verified:
        what = "The check" if proof.on_base == "red" else "The change's own tests"
        return f"{what} failed on the base, and passed on a fresh checkout of the change."
    if proof.run and not proof.run.passed:
        return f"`{proof.run.command}` {proof.run.result}."
    if not proof.passed:
        return proof.breaches[0] if proof.breaches else "The hidden check failed."
    if not loop.has_a_change:
        return "Nothing was changed."
    if proof.has_a_question and not loop.approved:
        return f"A person should look: {question_in(proof)}."
    if proof.concerns and not loop.traits.is_accepted:
        return f"Someone should look at {count(len(proof.concerns), 'concern')}."
    if proof.went_red_to_green:
        return "It has passed its proof, but not the review or another gate after that."
    return {
        "rewritten": "The check passes only with the changed tests or settings.",
        "flaky": "The check has both failed and passed on the base, so it shows nothing.",
    }.get(
        proof.on_base or "", "Nothing was red on the base." if proof.run else "There is no check."
    )


def question_in(proof: Proof) -> str:
    """What a person is asked about, in a few words."""
    tests = proof.tests or TestChanges()
    settings = proof.protected.settings if proof.protected else ()
    broken, missing = len(tests.broken), len(tests.missing)
    findings = [
        f"the original version of {count(broken, 'test')} fails on the new code" * bool(broken),
        f"the change drops {count(missing, 'old test')}" * bool(missing),
    ]
    if broken or missing:
        return "; ".join(filter(None, [*findings, "settings have changed" * bool(settings)]))
    has_paths = proof.protected is None or proof.protected.paths
    return "it changed protected files" if has_paths else "the old tests fail on it"


def tests_of(loop: Loop) -> Iterator[Part]:
    if (proof := loop.proof) is None:
        return
    tests = proof.tests or TestChanges()
    fixed = tuple(name for name in tests.fixed if name not in tests.added)
    # An acceptance test is new to the reader, and so was never broken.
    titles = _TITLES | ({"fixed": "Now passing"} if loop.spec[PlanSpec].acceptance_tests else {})
    for fate, names in tests.but(fixed=fixed):
        if names:
            yield Line(Strong(titles[fate]), "  ", *named_briefly(names))
    if proof.tests is None and proof.run and proof.passed:
        seen = "counts its tests, but names none" if proof.run.ran else "names no tests"
        yield Aside((f"The check {seen}, so this goes by its exit status.",))
    if proof.edited_tests:
        yield Line(Strong("Tests edited"), "  ", *named(proof.edited_tests))


def failures(loop: Loop, run: CheckRun) -> Iterator[Part]:
    tests = loop.proof.tests if loop.proof else None
    broken = [name for name in run.failed if tests and name in tests.broken]
    if broken:
        yield Line(Strong("Broken by the change"), "  ", *named(broken))
    if others := [name for name in run.failed if name not in broken]:
        yield Line(Strong("Failing"), "  ", *named_briefly(others))


def new_failures(loop: Loop) -> Iterator[Part]:
    """The check's output also has those that failed before the work."""
    run, baseline = loop.proof.run if loop.proof else None, loop.baseline
    is_the_second = run and run.command == loop.spec.second_check
    if run and run.failed and is_the_second and baseline and baseline.second_check_passed_in_part:
        yield Line(Strong("Newly failing"), "  ", *named(run.failed))


def question(loop: Loop) -> Iterator[Part]:
    """For a proof that has one."""
    assert loop.proof
    proof, change = loop.proof, loop.proof.protected
    assert change
    tests = proof.tests or TestChanges()
    if change.paths:
        paths = head(", ".join(change.paths), 500)
        yield Line("Commit ", Code(proof.commit[:10]), " changes ", paths, ".")
    if at_stake := [*_before_and_after(tests)]:
        yield Listing("\n".join(at_stake), f"{loop.id}-tests.txt")
    if proof.run and change.paths and change.passes_with_originals:
        yield Line("The check passes with and without the changes that are shown below.")
    elif proof.run and change.passes_with_originals is False:
        yield Line("The check passes with those changes, and ", Strong("fails without them"), ".")
        yield from output_of(change.output, f"{loop.id}-old-tests.txt")
    if any(
        path.endswith((".sh", ".py")) for path in change.settings if not STEERING.match_file(path)
    ):
        why = "A script that the check runs counts as a setting."
        yield Aside(
            (f"{why} If it is the code to be changed, list it under the project's release.",)
        )
    if change.diff:
        yield Aside(("What it changed in tests and settings:",))
        yield Listing(change.diff, f"{loop.id}-protected.diff")


def concerns(loop: Loop) -> Iterator[Part]:
    if loop.proof and (found := loop.proof.concerns):
        state = "cleared" if loop.traits.is_accepted else "open"
        done = "looked at and accepted" if state == "cleared" else "which someone must look at"
        why = f" · possible shortcuts, {done}"
        yield Line(Strong("Concerns"), f"  {len(found)} {state}", why)
        yield Listing("\n".join(map(str, found)), f"{loop.id}-concerns.txt")


def verification(loop: Loop, *, is_verified: bool) -> Iterator[Part]:
    """For `treadle verify`."""
    proof = loop.proof
    assert proof
    assert proof.run
    title = ("✅ ", Strong("Verified")) if is_verified else ("❌ ", Strong("Not verified"))
    yield Line(*title, " · ", Code(proof.commit[:10]), " against ", Code(loop.base[:10]))
    yield marked_up(why(loop, is_verified=is_verified))
    if not proof.run.passed:
        yield from output_of(proof.run.output, "check.txt")
    if proof.run.failed:
        yield Line(Strong("Failing"), "  ", *named(proof.run.failed))
    yield from tests_of(loop)
    yield from concerns(loop)
    yield from question(loop) if proof.has_a_question else ()


def named_briefly(tests: Sequence[str]) -> list[Span]:
    """Without their files and classes, where that leaves them apart."""
    brief = [_PLACE.sub("", name) for name in tests]
    return named(brief if len({*brief}) == len(brief) else tests)


def named(names: Sequence[str]) -> list[Span]:
    spans = listed(head(name, 120) for name in names[:_NAMES_SHOWN])
    more = len(names) - _NAMES_SHOWN
    return [*spans, f" and {more:,} more" if more > 0 else ""]


def _before_and_after(tests: TestChanges) -> Iterator[str]:
    for name in tests.broken:
        yield f"{name}: fails on the new code, as it was first written"
    for name in tests.missing:
        yield f"{name}: ran before, and is now {'skipped' if name in tests.skipped else 'gone'}"
