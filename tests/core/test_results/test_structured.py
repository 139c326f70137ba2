"""Reports whose shape is easy to misread."""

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
