"""Reports whose shape is easy to misread."""

from treadle_core.test_results.printed import read_cargo, read_ctest
from treadle_core.test_results.report import Report
from treadle_core.test_results.structured import read_tap

NESTED = """\
TAP version 13
# Subtest: outer
    # Subtest: inner
    ok 1 - inner
      ---
      duration_ms: 0.4
      ...
    1..1
ok 1 - outer
  ---
  duration_ms: 1.2
{}  ...
1..1
"""


def test_a_node_test_with_subtests_is_a_test_itself_and_a_suite_is_not():
    texts = (NESTED.format(more) for more in ("", "  type: 'suite'\n"))

    test, suite = (Report(read_tap(text, "/loop/work/")) for text in texts)

    assert (test.passed, suite.passed) == ({"outer", "outer::inner"}, {"outer::inner"})


def test_a_ctest_name_may_hold_spaces_and_dots():
    printed = """\
1/3 Test #1: is zero ..........................   Passed    0.00 sec
2/3 Test #2: waits ... then ends ..............***Failed    0.01 sec
3/3 Test #3: a ................................***Skipped   0.00 sec
"""

    results = Report(read_ctest(printed)).results

    assert results == {"is zero": "passed", "waits ... then ends": "failed", "a": "skipped"}


def test_a_cargo_test_is_seen_behind_a_programs_unfinished_line():
    printed = (
        "     Running tests/cli.rs (target/debug/deps/cli-0123456789abcdef)\n\n"
        "running 2 tests\nhitest cli ... ok\ntest other ... ok\n\ntest result: ok.\n"
    )

    (report,) = read_cargo(printed)

    assert {case.name for case in report.cases} == {"tests/cli.rs::cli", "tests/cli.rs::other"}
