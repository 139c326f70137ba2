"""Finds the acceptance tests that no check selects, or was seen to run."""

import re
from collections.abc import Iterator

from treadle_core.loop.evidence import Concern
from treadle_core.loop.model import Loop
from treadle_core.proof.edited_tests import titles_in
from treadle_core.text import head
from .state import PlanSpec, never_named, stem_of

_PICKS_TESTS = re.compile(
    r"""(?:::| -k | -t | -run |--test-name-pattern[= ])("[^"]*"|'[^']*'|\S+)"""
)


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
    """The titles of those from whose file the steps pick only others."""
    for test in plan.acceptance_tests:
        old = {*titles_in((test.replaces or "").split("\n")).values()}
        titles = [one for one in titles_in(test.text.split("\n")).values() if one not in old]
        checks = [one for one in plan.checks if stem_of(test.path) in one]
        if checks and all(map(_PICKS_TESTS.search, checks)):
            terms = {*re.findall(r"\w+", " ".join(_PICKS_TESTS.findall(" ; ".join(checks))))}
            is_a_class = any(f"class {term}" in test.text for term in terms)
            others = [one for one in titles if not any(term in one for term in terms)]
            yield from () if is_a_class else others
