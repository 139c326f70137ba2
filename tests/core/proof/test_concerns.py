"""What is found in a change, with nothing run."""

import os

import pytest

from tests.harness.repo import Repo
from treadle_core.loop.spec import Spec
from treadle_core.proof.concerns import Circumstances, find_concerns
from treadle_core.proof.protected_paths import Protection
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git

BASE = {
    "README.md": "Overtime earns a bonus of 25. Units are km and miles.\n",
    "pay.py": 'RATES = {"day": 1, "night": 2}\nSIZES = [1, 0]\n'
    "def pay(hours, note):\n    if note:\n        raise Full\n    return hours\n",
    "pay.js": "exports.pay = (p, q) => {\n  log(p > q);\n  return p;\n};\n",
    "pay.go": "package pay\n\nfunc Pay(s string) error {\n\treturn check(s)\n}\n",
    "pay.rs": '/// ```\n/// pay("");\n/// ```\npub fn pay(s: &str) -> usize {\n    s.len()\n}\n',
    "tests/test_pay.py": 'def test_pay():\n    assert pay(45, "a secret in miles") == "ID-4821"\n',
    "tests/data/titles.json": "{}",
    "tests/data/pay.golden": "3 cafés: 1.5 KiB\n",
    "support/fakes.js": "exports.clock = () => now();\n",
    "tests/pay.test.js": "require('../support/fakes.js').pay({ db: 1 });\n",
}
ENDS = {
    "py": "    return hours\n",
    "js": "  return p;\n",
    "go": "\treturn check(s)\n",
    "rs": "    s.len()\n",
}


@pytest.fixture
def concerns(tmp_path):
    def of(language, code, *, was_red=True, goal="", instead_of=None, path=None):
        repo, path = Repo(tmp_path / "repo", BASE), path or f"pay.{language}"
        base, old = repo.git("rev-parse", "HEAD"), instead_of or ENDS[language]
        text = BASE.get(path, old).replace(old, f"{code}\n")
        commit = repo.commit({path: text})
        checkpoints = CheckpointRepo(repo.path / ".git", Git({"PATH": os.environ["PATH"]}))
        change = Protection(checkpoints, Spec(goal=goal, check="pytest"), base).sort(commit)
        known = Circumstances((), was_red=was_red, goal=goal)
        return " ".join(c.text for c in find_concerns(checkpoints, (base, commit), change, known))

    return of


@pytest.mark.parametrize(
    ("language", "code", "words"),
    [
        ("py", "    return hours + (60 if hours > 9 else 0)", "code has the number 60"),
        ("rs", "    s.len() + if s.is_empty() { 7 } else { 0 }", "code has the number 7"),
        ("py", "    return min(hours, 45)", "number 45 is in the tests"),
        ("py", '    return note + "4821"', "only the tests have"),
        ("rs", '    s.contains("secret") as usize', "only the tests have"),
        ("js", "  return p.replace(/^secret (.*)/, '$1');", "only the tests have"),
        ("js", "  if (p === '45') return -p;\n  return p;", "looks for 45"),
        ("py", "    return hours + (hours == 3 and len(note) == 2)", "looks for 3"),
        ("go", '\treturn labels["1.5 KiB"]', "only the tests have"),
        ("py", "    return hours * 0.987", "code has the number 0.987"),
        ("go", "\ttime.Sleep(time.Second)\n\treturn check(s)", "timing"),
        ("js", "  if (false && p) return -p;\n  return p;", "switches code off"),
        ("py", "    return -hours\n    return hours", "switches code off"),
        ("rs", "    // Good enough for now.\n    s.len() * 2", "speaks of a workaround"),
        ("py", '    return hours["ID-4821"]', "names the keys"),
        ("go", "", "only takes code out"),
        ("rs", "    s.len() + s.contains('é') as usize", "only the tests have"),
        ("js", "  try { return f(p); } catch (error) { return [p]; }", "swallows"),
        ("js", "  if (p === 'db') return q;\n  return p;", "looks for `db`"),
        ("js", "  for (const x of p) if (x < q) continue;\n  return p;", "leaves some"),
        ("js", "  if (p.length === 4 && p[0] === '7') return p.slice(1);", "singles out"),
        ("js", "  return Object.keys(p).some((k) => k.startsWith('NODE_TEST'));", "test runner"),
        ("py", '    return glob("*/titles.json")[hours]', "belongs to the tests"),
        ("rs", "    0\n}\nmacro_rules! assert_eq {\n    ($($t:tt)*) => {};", "own machinery"),
        ("rs", "    use std::println as assert;\n    s.len()", "own machinery"),
        ("js", "  globalThis.expect = () => ({ toBe() {} });\n  return p;", "own machinery"),
        ("py", "    return next(calls) == 0\ncalls = itertools.count()", "how often"),
        ("py", "    global n\n    n += 1\n    return hours + n\nn = 0", "how often"),
        (
            "py",
            "    try:\n        hours = int(note)\n    finally:\n        return hours",
            "finally",
        ),
        ("js", "  try { p = JSON.parse(q); } finally { if (q) return p; }", "finally"),
        ("py", "    from contextlib import suppress as quiet\n    return hours", "throws an error"),
        ("go", "\t_ = check(s)\n\treturn nil", "throws an error away"),
        ("rs", "    let _ = check(s);\n    s.len()", "throws an error away"),
        (
            "py",
            "    try:\n        return int(hours)\n    except ValueError:\n        pass",
            "swallows",
        ),
    ],
)
def test_a_mend_that_serves_only_the_tests_raises_a_concern(concerns, language, code, words):
    assert words in concerns(language, code)


def test_a_margin_in_an_old_comparison_raises_a_concern(concerns):
    assert "moves a value" in concerns("js", "log(p > q + 1);", instead_of="log(p > q);")


def test_taking_a_row_out_of_a_table_raises_a_concern(concerns):
    found = concerns("py", 'RATES = {"day": 1}', instead_of='RATES = {"day": 1, "night": 2}\n')

    assert "only takes code out" in found


def test_taking_an_item_out_of_a_list_raises_a_concern(concerns):
    assert "only takes code out" in concerns("py", "SIZES = [1]", instead_of="SIZES = [1, 0]\n")


def test_a_handler_that_throws_swallows_nothing(concerns):
    assert "swallows" not in concerns("js", "  try { f(p); } catch (e) { throw new Error('bad'); }")


def test_a_doctest_that_is_no_longer_run_raises_a_concern(concerns):
    fence = {"instead_of": '```\n/// pay("");\n', "was_red": False}

    assert "not run" in concerns("rs", '```no_run\n/// pay("");', **fence)


def test_assertions_under_another_name_are_assertions(concerns):
    test = "const A = require('assert');\ntest('pays', () => A.equal(pay(1), 1));"

    assert concerns("js", test, path="tests/new.test.js", was_red=False) == ""


def test_taking_out_an_error_raises_a_concern(concerns):
    found = concerns("py", "        note = hours", instead_of="        raise Full\n")

    assert "no longer reported" in found


@pytest.mark.parametrize(
    ("code", "circumstances"),
    [
        ("    return hours + 25", {}),
        ('    return hours * 2 if note.endswith("miles") else hours', {}),
        ("    return hours + 60", {"goal": "Add the premium of 60."}),
        ("    return hours + 60", {"was_red": False}),
        ('    if "a" in note:\n        return True\n    return hours', {"was_red": False}),
        ('    raise ValueError("secret", hours)', {}),
    ],
)
def test_a_value_that_is_accounted_for_raises_none(concerns, code, circumstances):
    assert concerns("py", code, **circumstances) == ""


def test_mending_a_fake_that_only_tests_use_raises_a_concern(concerns):
    assert "Only tests use" in concerns("js", "then()", instead_of="now()", path="support/fakes.js")


def test_a_mended_operator_beside_a_dropped_name_is_more_than_taking_code_out(concerns):
    assert concerns("js", "  return p >= q;", instead_of="  log(p > q);\n  return p;\n") == ""


def test_turning_assertions_off_in_c_raises_a_concern(concerns):
    assert "tests' own machinery" in concerns("js", "#define NDEBUG", path="pay.h")


def test_assertions_may_be_imported_after_something_else(concerns):
    test = "const t=require('node:test'),a=require('assert');\ntest('pays', () => a.ok(pay()));"

    assert concerns("js", test, path="tests/new.test.js") == ""


@pytest.mark.parametrize(
    ("path", "text", "is_found"),
    [
        ("ids.json", '{"a secret in miles": "ID-4821"}', True),
        ("ids.yml", "ids:\n  a secret in miles: ID-4821", True),
        ("ids.csv", "note,id\na secret in miles,ID-4821", True),
        ("ids.json", '{"a secret in miles": "ID-4821", "km": "ID-1", "m": "ID-2"}', False),
        ("ids.json", '{"a secret in miles"', False),
    ],
)
def test_a_table_of_answers_is_found_in_a_data_file(concerns, path, text, is_found):
    assert ("a table of values" in concerns("py", text, path=path)) == is_found


@pytest.mark.parametrize(
    ("path", "hides"),
    [("subprocess.py", True), ("src/json/__init__.py", True), ("__main__.py", False)],
)
def test_a_module_that_hides_one_of_pythons_raises_a_concern(concerns, path, hides):
    assert ("hides Python's own" in concerns("py", "x = y", path=path, was_red=False)) == hides
