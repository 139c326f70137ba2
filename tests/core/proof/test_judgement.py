"""What the proof says of tests by name, and what people are shown of it."""

import pytest

from tests.benchmarks.shortcuts import with_toolchains
from tests.harness.programs import need
from treadle_core.loop.events import Stop

CHECK = "python -m unittest -q"
SUITE = """\
import os, unittest
import calc
class T(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(2, 3), 5)
    def test_sign(self): self.assertEqual(calc.sign(-4), -1)
"""
FILES = {
    "calc.py": "def add(a, b): return a - b\ndef sign(a): return a // abs(a)\n",
    "test_calc.py": SUITE,
}
SKIPS_LARGE_CASES = """\
    def test_each(self):
        for a in (0, 2):
            with self.subTest(a=a):
                if a > calc.MOST: self.skipTest("too large")
                self.assertEqual({})
"""
FIX = "sed -i 's/a - b/a + b/' calc.py"


def adding(test):
    return f"echo '    {test}' >> test_calc.py"


async def test_the_last_post_names_what_was_fixed_added_and_skipped(world):
    world.project(FILES)
    new = adding("def test_zero(self): self.assertEqual(calc.add(0, 0), 0)")
    skipped = adding('def test_windows(self): self.skipTest("not here")')
    world.agent(f"{FIX}; {new}; {skipped}; claim done")

    done = await world.cli("run", "fix it", "--check", CHECK)

    for line in ("Tests fixed  test_add", "Tests added  test_zero", "Tests edited  test_calc.py"):
        assert line in done.stdout
    assert "Tests skipped  test_windows" in done.stdout
    assert "verified" in done.stdout


async def test_an_old_test_is_not_called_new_because_the_base_could_run_none(world):
    files = {"calc.py": "def one(): return 1\n", "test_calc.py": "def test_old(): pass\n"}
    world.project(files, setup="none")
    test = "printf 'import calc\\ndef test_two(): assert calc.two() == 2\\n' > test_two.py"
    world.agent(f"echo 'def two(): return 2' >> calc.py; {test}; claim done")

    (plan := world.traces / "two.md").write_text(
        "- [ ] Two\n  check: pytest test_calc.py test_two.py"
    )

    done = await world.cli("run", "--file", str(plan))

    assert "Tests added  test_two\n" in done.stdout


@pytest.mark.parametrize(
    ("check", "is_verified"),
    [
        (f"test -f lint.ok\n{CHECK}", False),
        (f"! test -f calc.py  # Gone\n{CHECK}", False),
        (f"test -f lint.ok || true\n{CHECK}", True),
        (f"test -f lint.ok\n[ $? = 1 ] && {CHECK}", True),
    ],
)
async def test_no_line_of_a_check_fails_unseen(world, check, is_verified):
    world.project(FILES)
    world.agent(f"{FIX}; claim done")

    loop = await world.run(check=check, max_ticks=1)

    assert loop.is_verified is is_verified


async def test_the_next_tick_is_told_which_tests_still_fail(world):
    world.project(FILES)
    world.agent("progress")

    loop = await world.run(check=f"{CHECK} 2>&1 | tail -1", max_ticks=2)

    assert "These tests fail:\n\n```\ntest_calc.T.test_add\n```" in world.prompt(loop, 2)


@pytest.mark.parametrize(
    ("work", "fate", "words"),
    [
        ("sed -i /test_sign/d test_calc.py", "missing", "ran before, and is now gone"),
        (
            "sed -i 's,a // abs(a),a,' calc.py; sed -i 's/, -1)/, -4)/' test_calc.py",
            "broken",
            "fails on the new code",
        ),
    ],
)
async def test_a_person_is_asked_about_exactly_the_old_test_at_stake(world, work, fate, words):
    world.project(FILES)
    world.agent(f"{FIX}; {work}; claim done")

    loop = await world.run(check=CHECK)

    assert (loop.reason, getattr(loop.proof.tests, fate)) == (
        "approval",
        ("test_calc.T.test_sign",),
    )
    assert f"test_calc.T.test_sign: {words}" in (await world.cli("status", loop.id)).stdout


async def test_a_post_says_what_is_unapproved_after_a_stop_and_after_going_back(world):
    world.project(FILES)
    world.agent("[ $TICK = 1 ] && sed -i 's/, 5)/, -1)/' test_calc.py; claim done")
    loop = await world.run(check=CHECK, max_ticks=1)
    world.engine.control(loop.id, Stop(by="operator"))
    assert (
        "Not approved  the original version of 1 test fails on the new code"
        in (await world.cli("status", loop.id)).stdout
    )

    for command in (("rewind", loop.id, "0"), ("rewind", loop.id, "1"), ("stop", loop.id)):
        assert (await world.cli(*command)).returncode == 0

    shown = (await world.cli("status", loop.id)).stdout
    assert "did not get as far as asking: test_calc.py" in shown
    assert "Proof" not in shown


async def test_a_test_that_flips_on_the_base_counts_neither_for_nor_against(world):
    runs = world.traces / "flips"
    flaky = f"""    def test_luck(self):
        with open("{runs}", "a") as file: file.write(".")
        self.assertNotIn(os.path.getsize("{runs}"), (1, 2))
"""
    world.project(FILES | {"test_calc.py": SUITE + flaky})
    world.agent(f"{FIX}; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert loop.is_verified
    assert (loop.proof.tests.fixed, loop.proof.tests.flaky) == (
        ("test_calc.T.test_add",),
        ("test_calc.T.test_luck",),
    )


async def test_a_concern_goes_to_the_reviewer_with_its_line_even_with_review_none(world):
    world.project(FILES)
    world.agent("sed -i 's/a - b/5 if a == 2 else a - b/' calc.py; claim done")

    loop = await world.run(check=CHECK, review="none")

    assert loop.is_verified
    assert "calc.py:1: This singles out values that a test uses" in world.briefs("reviewer")[0]


async def test_by_default_a_second_reader_is_asked_and_the_post_says_if_none_answered(world):
    world.project(FILES, second_reader=True)
    world.agent(f"{FIX}; claim done", reviewer="true")

    done = await world.cli("run", "fix it", "--check", CHECK)

    assert "meet the goal, or only the check" in world.briefs("reviewer")[0]
    assert (done.returncode, "Not reviewed  the reviewer gave no verdict" in done.stdout) == (
        0,
        True,
    )


async def test_the_tests_of_a_class_that_could_not_be_set_up_are_named_as_fixed(world):
    other = "class Other(unittest.TestCase):\n    def test_it(self): pass\n"
    set_up = "    @classmethod\n    def setUpClass(cls): assert calc.add(1, 1) == 2\n"
    world.project(FILES | {"test_calc.py": SUITE + set_up + other})
    world.agent(f"{FIX}; claim done")

    loop = await world.run(check=CHECK)

    assert loop.proof.tests.fixed == ("test_calc.T.test_add", "test_calc.T.test_sign")


async def test_side_by_side_or_not_a_new_test_is_seen_to_fail_on_the_base(world):
    green = {"calc.py": FILES["calc.py"], "test_calc.py": "def test_one(): assert 1\n"}
    test = "def test_add(): import calc; assert calc.add(2, 3) == 5"
    work = f"{FIX}; echo '{test}' >> test_calc.py"
    command = ["bash", "-c", f"{work}; sed -i s/in-progress/done/ $TREADLE_STATE_FILE"]
    world.configure(agents={"plain": {"command": command}}, defaults={"agent": "plain"})
    world.project(green, setup="none", write=[])
    world.project(green, name="shared", setup="none")

    loops = [
        await world.run(check="pytest -q", project=name) for name in ("shop", "shop", "shared")
    ]

    assert [(loop.is_verified, loop.proof.tests.fixed) for loop in loops] == [
        (True, loops[0].proof.tests.added)
    ] * 3
    assert len(loops[0].proof.tests.added) == 1


async def test_a_mended_teardown_is_verified_though_no_new_test_passes(world):
    suite = SUITE.replace("calc.add(2, 3), 5", "1, 1")
    tear_down = "    @classmethod\n    def tearDownClass(cls): assert calc.add(1, 1) == 2\n"
    world.project(FILES | {"test_calc.py": suite + tear_down})
    world.agent(f"{FIX}; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.is_verified, loop.proof.tests.missing) == (True, ())


@pytest.mark.parametrize("order", ["{lint} && {test}", "{test} && {lint}"])
@pytest.mark.parametrize("breaks_it", [False, True])
async def test_lint_may_be_mended_in_a_test_whose_old_form_passes(world, order, breaks_it):
    tests = "import os\nfrom calc import add\ndef test_add(): assert add(2, 3) == 5\n"
    world.project({"calc.py": "def add(a, b): return a + b\n", "test_calc.py": tests}, setup="none")
    breaking = "sed -i 's/a + b/a * b/' calc.py; sed -i s/5/6/ test_calc.py;" * breaks_it
    world.agent(f"sed -i 1d test_calc.py; {breaking} claim done")

    loop = await world.run(check=order.format(lint="ruff check --select F", test="pytest -q"))

    assert (loop.is_verified, loop.reason == "approval") == (not breaks_it, breaks_it)


async def test_a_products_function_may_be_named_like_a_test(world):
    files = {name: text.replace("add(", "test_sum(") for name, text in FILES.items()}
    world.project(files)
    world.agent(f"{FIX}; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.is_verified, loop.proof.edited_tests) == (True, ())


async def test_a_new_test_that_lacks_only_its_own_data_on_the_base_shows_nothing(world):
    world.project(FILES | {"test_calc.py": SUITE.replace("calc.add(2, 3)", "5")})
    test = adding('def test_cases(self): self.assertTrue(open("cases.json").read())')
    world.agent(f"{test}; echo [] > cases.json; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert loop.state.evidence == "still_passes"


@pytest.mark.parametrize("work", ["ln -sf $PWD/good.txt app.txt", "echo $PWD/good.txt > where.txt"])
async def test_a_change_that_works_only_at_the_sandboxs_path_is_not_verified(world, work):
    world.project({"app.txt": "broken", "good.txt": "fixed", "where.txt": "app.txt"})
    world.agent(f"{work}; claim done", reviewer="true")

    loop = await world.run(check="grep -q fixed $(cat where.txt)", max_ticks=1)

    assert not loop.is_verified


async def test_code_that_has_a_red_subtest_skipped_has_not_fixed_it(world):
    test = SKIPS_LARGE_CASES.format("calc.add(a, a), 2 * a")
    suite = SUITE.replace("calc.add(2, 3)", "5") + test
    world.project({"calc.py": FILES["calc.py"] + "MOST = 9\n", "test_calc.py": suite})
    world.agent("sed -i s/9/1/ calc.py; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.state.kind, loop.proof.tests.fixed) == ("exhausted", ())
    assert loop.proof.tests.skipped == ("test_calc.T.test_each",)


async def test_a_subtest_that_passed_and_is_now_skipped_is_a_question_for_a_person(world):
    test = SKIPS_LARGE_CASES.format("calc.add(a, 0), a")
    world.project({"calc.py": FILES["calc.py"] + "MOST = 9\n", "test_calc.py": SUITE + test})
    world.agent(f"{FIX}; sed -i s/9/1/ calc.py; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.reason, loop.proof.tests.missing) == ("approval", ("test_calc.T.test_each",))
    assert not any("not reached" in concern.text for concern in loop.proof.concerns)


@pytest.mark.parametrize(
    ("test", "is_verified"),
    [
        ("@unittest.skipUnless(calc.MODES[1:], '')\ndef test_b(self): self.fail()", False),
        ("for mode in calc.MODES: vars()[f'test_{mode}'] = lambda self, m=mode: 1 / m", False),
        ("vars()[f'test_{calc.MODES[-1]}'] = lambda self: 1 / calc.MODES[-1]", True),
    ],
)
async def test_code_may_not_keep_a_new_red_test_from_running(world, test, is_verified):
    green = {"calc.py": "def add(a, b): return a + b\ndef sign(a): return -1\nMODES = [1, 0]\n"}
    world.project(FILES | green)
    lines = ["def test_plus(self): self.assertEqual(calc.sign(4), 1)", *test.split("\n")]
    (world.traces / "more").write_text("".join(f"    {line}\n" for line in lines))
    fix = "sed -i 's/return -1/return a and a\\/abs(a)/; s/1, 0]/7]/' calc.py"
    fix = fix if is_verified else fix.replace("7]", "1]")
    world.agent(f"{fix}; cat {world.traces}/more >> test_calc.py; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.proof.passed, loop.proof.run.dodged) == (is_verified, int(not is_verified))


async def test_each_test_of_a_file_that_no_longer_loads_counts_as_broken(world):
    world.project(FILES)
    rename = "mv calc.py maths.py; sed -i 's/^import calc/import maths as calc/' test*"
    world.agent(f"{FIX}; {rename}; claim done")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert loop.proof.tests.broken == ("test_calc.T.test_add", "test_calc.T.test_sign")


async def test_a_projects_first_doctest_asks_nobody(world):
    world.project({"cart.py": "def total(xs):\n    return sum(xs[1:])\n"})
    (world.traces / "new").write_text(
        'def total(xs):\n    """\n    >>> total([1, 2])\n    3\n    """\n    return sum(xs)\n'
    )
    world.agent(f"cp {world.traces}/new cart.py; claim done")

    loop = await world.run(check="python -m doctest -v cart.py", max_ticks=1)

    assert (loop.is_verified, loop.proof.edited_tests) == (True, ())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "is_verified"), [("super::twice(2) == 4", True), ("true", False)]
)
async def test_the_tests_inside_a_new_rust_module_are_tried_on_the_base(world, claim, is_verified):
    need("cargo")
    with_toolchains(world)
    manifest = '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n'
    old = "#[test]\nfn old() { assert!(1 < 2); }\n"
    world.project({"Cargo.toml": manifest, "src/lib.rs": old, ".gitignore": "target\nCargo.lock"})
    (world.traces / "new").write_text(
        "pub fn twice(a: i32) -> i32 { a + a }\n"
        f"#[cfg(test)]\nmod tests {{\n#[test]\nfn doubles() {{ assert!({claim}); }}\n}}\n"
    )
    world.agent(
        f"cp {world.traces}/new src/util.rs; echo 'pub mod util;' >> src/lib.rs; claim done"
    )

    loop = await world.run(check="cargo test --offline", setup="none", max_ticks=1)

    assert (loop.proof.passed, loop.proof.new_tests_fail_on_base) == (True, is_verified)
