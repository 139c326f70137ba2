"""Finds the acceptance tests that no check selects, or was seen to run."""

import re
from collections.abc import Iterator

from treadle_core.loop.evidence import Concern
from treadle_core.loop.model import Loop
from treadle_core.proof.edited_tests import titles_in
from treadle_core.text import head
from .picked_tests import may_pick, new_tests_in
from .state import PlanSpec, never_named

_ONLY_READS_FILES = re.compile(r"(! )?(e?grep|test|\[|diff|cmp) [^;&|`$\n]*")
_RUNS_A_TEST = re.compile(r"\Stest|test\S|\w test\b|jest|mocha")


def never_run(loop: Loop, seen: set[str]) -> Iterator[Concern]:
    """The first in each file. Where no runner was heard, only a script can be missed."""
    unnamed, said = never_named(loop), "".join(f"{name}\n" for name in seen)
    for test in loop.spec[PlanSpec].acceptance_tests:
        old = {*titles_in((test.replaces or "").split("\n")).values()}
        titles = titles_in(test.text.split("\n")) if seen else {}
        unseen = [
            (line, one)
            for line, one in titles.items()
            if one not in old and not re.search(rf"{re.escape(one)}\W", said)
        ]
        if test.path.endswith(".sh") and test.path in unnamed:
            unseen = [(1, test.path)]
        for line, title in unseen[:1]:
            text = (
                f"No check was seen to run the acceptance test “{head(title, 100)}”. It may fail."
            )
            yield Concern(path=test.path, line=line, text=text)


def never_selected(plan: PlanSpec) -> Iterator[str]:
    """The titles of those that the steps pass over, where they run others or no code at all."""
    checks = [
        one
        for one in plan.checks
        if _RUNS_A_TEST.search(one) and not _ONLY_READS_FILES.fullmatch(one)
    ]
    runs_no_code = plan.checks and all(map(_ONLY_READS_FILES.fullmatch, plan.checks))
    for test in plan.acceptance_tests if checks or runs_no_code else ():
        for title in new_tests_in(test.text, test.replaces or ""):
            if not any(may_pick(check, test.path, test.text, title) for check in checks):
                yield title
