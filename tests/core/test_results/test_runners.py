"""Each real runner names a test that passes, one that fails and one that is skipped."""

import json
import os
from pathlib import Path

import pytest

from tests.harness.downloads import certificates, users_path
from tests.harness.programs import need
from tests.harness.waiting import until

PYTEST = {
    "test_a.py": "import pytest\ndef test_good(): pass\nclass TestB:\n"
    "    def test_bad(self): assert 0\n"
    "@pytest.mark.skip\ndef test_off(): pass\n"
}
UNITTEST = {
    "test_a.py": "import unittest\nclass T(unittest.TestCase):\n    def test_good(self): pass\n"
    "    def test_bad(self):\n        with self.subTest(1): self.fail()\n"
    "    @unittest.skip('')\n    def test_off(self): pass\n"
}
JS = (
    "describe('a', () => { it('good', () => {});"
    " it('bad', () => { throw Error(); }); it.skip('off', () => {}); });"
)
NODE = {"a.test.js": "const { describe, it } = require('node:test');" + JS}
GO = {
    "go.mod": "module a\n",
    "a_test.go": 'package a\nimport "testing"\nfunc TestGood(t *testing.T) {}\n'
    "func TestBad(t *testing.T) { t.Fail() }\nfunc TestOff(t *testing.T) { t.Skip() }\n",
}
RUST = {
    "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n',
    "src/lib.rs": "#[test] fn good() {}\n#[test] fn bad() { panic!() }\n"
    "#[test] #[ignore] fn off() {}\n",
}
CMAKE = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(a NONE)\nenable_testing()\n"
    "add_test(good true)\nadd_test(bad false)\nadd_test(off true)\n"
    "set_tests_properties(off PROPERTIES DISABLED ON)\n"
}
JUNIT = (
    '<testsuite><testcase classname="a" name="good"/>'
    '<testcase classname="a" name="bad"><error/></testcase>'
    '<testcase classname="a" name="off"><skipped/></testcase></testsuite>'
)
TAP = "1..3\nok 1 good\nnot ok 2 bad\nok 3 off # SKIP\n"


def package(runner, script):
    manifest = {
        "scripts": {"test": script},
        "devDependencies": {runner.split("@")[0]: runner.split("@")[1]},
    }
    return {"package.json": json.dumps(manifest), "a.test.js": JS}


def tox(command, deps):
    return {"tox.ini": f"[tox]\nskipsdist = true\n[testenv]\ndeps = {deps}\ncommands = {command}\n"}


QUICK = [
    ("python", PYTEST, "python -m pytest -qq | tail -1", "test_a.py::TestB::test_bad"),
    (
        "python",
        PYTEST,
        "python -m pytest -k good; python -m pytest -k 'not good'",
        "test_a.py::TestB::test_bad",
    ),
    ("python", PYTEST, "python -m pytest --junitxml=out/r.xml", "test_a.py::TestB::test_bad"),
    ("python", UNITTEST, "PYTHONPATH=. python -m unittest", "test_a.T.test_bad"),
    ("node", NODE, "node --test --test-reporter spec | tail -1", "a.test.js::a::bad"),
    ("sh", {"a.txt": TAP}, "cat a.txt", "bad"),
    (
        "sh",
        {"a.txt": JUNIT},
        "mkdir -p target/surefire-reports; cp a.txt target/surefire-reports/a.xml",
        "a::bad",
    ),
]
SLOW = [
    ("go", GO, "go test ./... | tail -1", "a::TestBad"),
    ("go", GO, "go test -json", "a::TestBad"),
    ("cargo", RUST, "cargo test -q --offline", "a::bad"),
    ("ctest", CMAKE, "cmake -B build . && cd build && ctest", "bad"),
    ("npm", package("jest@29", "NODE_OPTIONS=--no-warnings jest"), "npm test", "a.test.js::a bad"),
    ("npm", package("mocha@10", "mocha -R dot a.test.js"), "npm test", "a.test.js::a bad"),
    ("npm", package("vitest@2", "vitest run --globals"), "npm test", "a.test.js::a bad"),
    ("python", PYTEST | tox("pytest", "pytest"), "tox -q", "test_a.py::TestB::test_bad"),
    ("python", UNITTEST | tox("python -m unittest", ""), "tox -q", "test_a.T.test_bad"),
]


@pytest.mark.parametrize(
    ("program", "files", "check", "failing"),
    [*QUICK, *(pytest.param(*row, marks=pytest.mark.slow) for row in SLOW)],
    ids=[f"{n} {row[2]}" for n, row in enumerate((*QUICK, *SLOW))],
)
async def test_each_test_is_seen_by_its_name(world, program, files, check, failing):
    need(program)
    rustup = os.path.realpath(Path.home() / ".rustup")
    world.env |= {
        "PATH": f"{world.env['PATH']}:{users_path()}",
        "RUSTUP_HOME": rustup,
        **certificates(),
    }
    world.project(files, **({} if "npm" in check or "tox" in check else {"setup": "none"}))
    world.agent("true")

    loop = world.start(check=check)
    async with world.driving():
        # Go first builds its own library.
        await until(lambda: (now := world.engine.find(loop.id)).check or now.is_at_rest, within=600)
    run = world.engine.find(loop.id).check

    assert (run.failed, run.ran, run.skipped) == ((failing,), 2, 1), run.output
    assert not run.passed
    assert ".treadle-tests" not in run.output
