import subprocess

import pytest

from treadle_core.workspace.shell_pipes import needing_its_programs, with_pipefail

FAILS = "sh -c 'echo made; exit 3'"


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        (f"{FAILS} | tail", False),
        (f"{FAILS} | grep -v noise", False),
        (f"{FAILS} | grep -q made", True),
        (f"{FAILS} | grep -q other", False),
        (f"{FAILS} 2>&1 | sort |& LANG=C grep made > out", True),
        (f"{FAILS} |\n # why\n grep -q made", True),
        (f"({FAILS} | tail) && (echo made | grep -q made)", False),
        (f"echo made | grep -q made && {FAILS} 2>&1 | tail", False),
        (f"false && {FAILS} 2>&1 | grep -q made", False),
        (f"mkdir a && cd a && {FAILS} 2>&1 | grep -q made && test -d ../a", True),
        (f"set -e\n{FAILS} | tail\necho made | wc -l", False),
        (f"set -e\n{FAILS} | wc -l\necho made | tail", True),
        (f"! false && {FAILS} | tail", False),
        (f"! {FAILS} | cat", False),
        (f"! ({FAILS} | cat)", False),
        (f"true && ! {FAILS} 2>&1 | grep -q made", False),
        (f"if {FAILS} | grep -q made; then true; else false; fi", True),
        (f"if true; then {FAILS} | tail; fi && echo é | grep -q é", False),
        (f"for a in b; do {FAILS}; done | grep -q made", True),
        (f"n=$({FAILS} | wc -l) && test $n = 1", True),
        (f"echo '| grep' && {FAILS} | tail", False),
        (f"case a in a|grep) {FAILS} | tail;; esac", False),
        ("sh <<END | grep -q made\necho made; exit 3\nEND", True),
        ("(( 1 | 2 )) && [[ ! -e a ]] && test 3 = $((1 | 2))", True),
    ],
)
def test_each_pipeline_of_a_check_is_judged_by_itself(tmp_path, check, passes):
    run = subprocess.run(
        ["bash", "-c", with_pipefail(check)], cwd=tmp_path, capture_output=True, check=False
    )

    assert (run.returncode == 0, run.stderr) == (passes, b"")


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ("! absent TODO", 127),
        ("! absent TODO 2>/dev/null || exit 1", 127),
        ('test -z "$(absent TODO)"', 127),
        ("test `absent TODO | wc -l` = 0", 127),
        ("if absent TODO; then exit 1; fi", 127),
        ("(true) && (! absent TODO)", 127),
        ("failed=0; (! absent) || failed=1; (true) || failed=1; exit $failed", 127),
        ("set -eu\n! absent TODO\ntrue", 127),
        ("absent TODO; true", 127),
        ("absent use 2>/dev/null || true", 0),
        ("test $(absent || echo 2) = 2", 0),
        ("if command -v absent; then absent; fi", 0),
        ("set -u; ! false", 0),
        ("absent; exit 3", 3),
    ],
)
def test_a_check_fails_for_a_missing_program_that_has_no_fallback(tmp_path, check, status):
    command = ["bash", "-c", with_pipefail(needing_its_programs(check))]

    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == status
