"""Which new test may stand for an old one that no longer runs."""

import pytest

from treadle_core.proof.comparison import compare
from treadle_core.proof.edited_tests import EditedTests
from treadle_core.test_results.report import Case, Report, RunnerReport

PYTHON = "def {}():\n    assert {}\n"
TOTAL, SLUG = "total([1, 2]) == 3", "slug('A b') == 'a-b'"
MOCHA = "{}('{}', () => {{\n  assert.equal({})\n}})\n"
GO = "func {}(t *testing.T) {{\n\tif {} {{\n\t\tt.Fail()\n\t}}\n}}\n"
RUST = "{}\nfn {}() {{ assert_eq!({}); }}\n"
ADDS = MOCHA.format("it", "adds", "add(2, 3), 5")


def fates(old_name, old_text, new_name, new_text):
    old, new = (Report([RunnerReport([Case(name, "passed")])]) for name in (old_name, new_name))
    edits = EditedTests(old_text.splitlines(), new_text.splitlines())
    return compare(old, old, new, set(), set(), edits)


@pytest.mark.parametrize(
    "change",
    [
        (
            *("t.py::test_total", PYTHON.format("test_total", TOTAL), "t.py::test_slug"),
            PYTHON.format("xtest_total", TOTAL) + PYTHON.format("test_slug", SLUG),
        ),
        ("t.js::u adds", ADDS, "t.js::u slugs", ADDS + MOCHA.format("it.only", "slugs", SLUG)),
        (
            *("t.js::u adds", ADDS, "t.js::u slugs"),
            f"if (process.env.SLOW) {{\n{ADDS}}}\n" + MOCHA.format("it", "slugs", SLUG),
        ),
        (
            *("m::TestAdd", GO.format("TestAdd", "Add(2, 3) != 5"), "m::TestSlug"),
            GO.format("testAdd", "Add(2, 3) != 5") + GO.format("TestSlug", SLUG),
        ),
        (
            *("u::adds", RUST.format("#[test]", "adds", "add(2, 3), 5"), "u::slugs"),
            RUST.format("", "adds", "add(2, 3), 5") + RUST.format("#[test]", "slugs", SLUG),
        ),
    ],
)
def test_a_test_that_is_switched_off_is_missing_whatever_is_added(change):
    assert fates(*change).missing == (change[0],)


@pytest.mark.parametrize(
    "change",
    [
        (
            *("t.py::test_total", PYTHON.format("test_total", TOTAL)),
            *("t.py::test_sum", PYTHON.format("test_sum", TOTAL)),
        ),
        (
            *("t.py::test_total", PYTHON.format("test_total", TOTAL), "t.py::test_sum[3]"),
            "CASES = [([1, 2], 3)]\n" + PYTHON.format("test_sum", "total(given) == wanted"),
        ),
        ("t.js::u adds", ADDS, "t.js::u sums it", ADDS.replace("adds", "sums it")),
        (
            *("m::TestAdd", GO.format("TestAdd", "Add(2, 3) != 5")),
            *("m::TestSum", GO.format("TestSum", "Add(2, 3) != 5")),
        ),
    ],
)
def test_a_test_that_is_renamed_or_made_a_table_is_replaced(change):
    assert (fates(*change).missing, fates(*change).replaced) == ((), (change[0],))
