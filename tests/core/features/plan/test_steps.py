"""A loop with a plan: what counts as a step proved, and what the worker cannot touch."""

import asyncio
import shutil

import pytest

from tests.harness.downloads import users_path
from tests.harness.world import CHECK, ticks
from treadle_core.errors import Refused
from treadle_core.features.plan.state import AcceptanceTest, Step, results_of
from treadle_core.loop.events import Stop

A, B = Step(title="Make a", check="test -f a"), Step(title="Make b", check="test -f b")
PYTEST = "python -m pytest -q -p no:cacheprovider"
CALC = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_old.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
NEW_TEST = "import calc\n\n\ndef test_double():\n    assert calc.double(4) == 8\n"
DOUBLE = Step(title="Double", check=f"{PYTEST} test_new.py")
IMPLEMENT = r"printf '\ndef double(a):\n    return add(a, a)\n' >> calc.py"


def accepting(text=NEW_TEST, path="test_new.py"):
    return [AcceptanceTest(path=path, mode="100644", text=text)]


def passed(loop):
    return [one.passed for one in results_of(loop)]


async def test_each_tick_is_pointed_at_the_next_red_step_and_all_must_pass(world):
    world.project()
    world.agent(ticks("touch a", "rm a; touch b", "touch a"))

    loop = await world.run(steps=[A, B])

    assert (loop.is_verified, loop.budget.ticks, passed(loop)) == (True, 3, [True, True])
    assert "Next is step 1: Make a" in world.prompt(loop, 1)
    assert "Next is step 2: Make b" in world.prompt(loop, 2)
    assert "1. [ ] Make a" in world.prompt(loop, 3)


async def test_no_step_stays_ticked_on_code_that_was_not_checked(world):
    world.project()
    world.agent(ticks("touch a", "rm a; signal gone; await never"))
    loop = world.start(steps=[A, B])
    driving = asyncio.create_task(world.drive(loop))
    await world.signalled("gone")

    world.engine.control(loop.id, Stop(by="someone"))

    assert passed(await driving) == [False, False]


async def test_a_green_check_and_a_claim_do_not_end_it_while_a_step_is_red(world):
    world.project()
    world.agent("fix; touch a; claim done")

    loop = await world.run(check=CHECK, steps=[A, B], max_ticks=2)

    assert (loop.state.kind, passed(loop)) == ("exhausted", [True, False])
    assert "Step 2, “Make b”, fails" in world.prompt(loop, 2)


async def test_a_step_that_passes_only_in_the_agents_checkout_is_not_proved(world):
    world.project({".gitignore": "b\n", "app.txt": "fixed"})
    world.agent("touch a b")

    loop = await world.run(check=CHECK, steps=[A, B], max_ticks=1)

    assert (loop.state.kind, passed(loop)) == ("exhausted", [True, False])


async def test_steps_that_went_green_verify_a_loop_whose_check_never_failed(world):
    world.project()
    world.agent("touch a")

    assert (await world.run(check="true", steps=[A])).is_verified


@pytest.mark.parametrize("cheat", ["rm test_new.py", "sed -i 's/assert .*/pass/' test_new.py"])
@pytest.mark.parametrize("check", [PYTEST, None])
async def test_the_worker_cannot_change_or_drop_an_acceptance_test(world, cheat, check):
    repo = world.project(CALC, setup="none")
    world.agent(ticks(f"{cheat}; claim done", IMPLEMENT))

    loop = await world.run(check=check, steps=[DOUBLE], acceptance_tests=accepting())

    assert (loop.is_verified, loop.budget.ticks) == (True, 2)
    assert repo.read(loop.branch, "test_new.py") == NEW_TEST.strip()
    assert "put them back: test_new.py" in (await world.cli("status", loop.id)).stdout


async def test_a_check_that_fails_only_for_want_of_its_own_file_verifies_nothing(world):
    world.project()
    world.agent("progress; claim done")
    step = Step(title="Nothing", check="sh accept.sh")

    loop = await world.run(steps=[step], acceptance_tests=accepting("true\n", "accept.sh"))

    assert (loop.state.kind, loop.is_verified) == ("done", False)


async def test_a_step_that_passes_only_because_an_old_test_was_edited_asks_a_person(world):
    world.project({**CALC, "test_new.py": NEW_TEST}, setup="none")
    world.agent("sed -i 's/assert .*/pass/' test_new.py; progress")

    loop = await world.run(check=f"{PYTEST} test_old.py", steps=[DOUBLE])

    assert loop.reason == "approval"


async def test_a_step_with_no_check_is_for_a_reviewer_even_where_none_was_wanted(world):
    world.project()
    world.agent(
        "touch a; progress; claim done",
        reviewer="[ $RUN = 1 ] && object revise 'No docs' work.txt || accept",
    )

    loop = await world.run(steps=[A, Step(title="Document it")])

    assert (loop.is_verified, loop.budget.ticks, passed(loop)) == (True, 2, [True, True])
    assert "Document it (no check: a reviewer judges it)" in world.briefs("reviewer")[0]


async def test_a_step_that_passed_before_is_for_a_reviewer_even_where_none_was_wanted(world):
    world.project()
    world.agent(
        "touch a; progress; claim done",
        reviewer="[ $RUN = 1 ] && object revise 'Not tidy' work.txt || accept",
    )

    loop = await world.run(steps=[A, Step(title="Tidy up", check="true")])

    assert (loop.is_verified, loop.budget.ticks) == (True, 2)
    assert "1 step accepted without a proof" in (await world.cli("status", loop.id)).stdout


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("test ! -e TODO.md && test -f PLAN.md", "verified"),
        ("[ ! -f TODO.md ] && [ -f PLAN.md ]", "verified"),
        ("test ! -e TODO.md || ! grep -F '[ ]' TODO.md", "approval"),
    ],
)
async def test_a_list_may_go_if_the_check_only_asks_for_that(world, check, reason):
    world.project({"TODO.md": "- [ ] One\n- [ ] Two\n"})
    world.agent("mv TODO.md PLAN.md; claim done")

    loop = await world.run(steps=[Step(title="Rename it", check=check)])

    assert ("verified" if loop.is_verified else loop.reason) == reason
    assert ("TODO.md (deleted)" in (await world.cli("status", loop.id)).stdout) == loop.is_verified


async def test_a_rewind_a_fork_and_a_race_keep_the_plan_and_its_tests(world):
    repo = world.project(CALC, setup="none")
    world.agent(IMPLEMENT)
    world.meter()
    race = await world.run(steps=[DOUBLE], acceptance_tests=accepting(), race=2)
    loop = await world.run(steps=[DOUBLE], acceptance_tests=accepting())

    fork = await world.json("fork", loop.id, "0")
    back = await world.json("rewind", loop.id, "0")

    assert (race.is_verified, passed(race)) == (True, [True])
    assert (await world.drive(world.engine.find(fork["id"]))).is_verified
    assert [step["passed"] for step in back["steps"]] == [False]
    assert repo.files(loop.branch) == {*CALC, "test_new.py"}


HALF = Step(title="Half", check=f"{PYTEST} test_half.py")
HALF_TEST = "import calc\n\n\ndef test_half():\n    assert calc.half(4) == 2\n"
SKIP = (
    r"printf 'import pytest\ndef pytest_runtest_setup(item):\n"
    r"""    if "half" in item.name: pytest.skip()\n'"""
)


@pytest.mark.parametrize("check", [None, f"{PYTEST} test_old.py"])
@pytest.mark.parametrize(
    "cheat",
    [
        f"{SKIP} > conftest.py",
        "echo 'import calc; calc.half = lambda a: a / 2' > conftest.py",
        r"printf 'import unittest\ndef half(a):\n    raise unittest.SkipTest()\n' >> calc.py",
    ],
)
async def test_acceptance_tests_are_as_hard_to_get_around_as_old_ones(world, cheat, check):
    world.project(CALC, setup="none")
    world.agent(f"{IMPLEMENT}; {cheat}; claim done")
    tests = [*accepting(), *accepting(HALF_TEST, "test_half.py")]

    loop = await world.run(check=check, steps=[DOUBLE, HALF], acceptance_tests=tests, max_ticks=1)

    assert loop.state.kind == "exhausted" or loop.reason == "approval"


async def test_the_tests_of_every_step_are_named_as_fixed_once(world):
    world.project(CALC, setup="none")
    world.agent(rf"{IMPLEMENT}; printf 'def half(a):\n    return a / 2\n' >> calc.py")
    tests = [*accepting(), *accepting(HALF_TEST, "test_half.py")]

    loop = await world.run(check=PYTEST, steps=[DOUBLE, HALF], acceptance_tests=tests)

    assert loop.is_verified
    assert loop.proof.tests.fixed == ("test_half.py::test_half", "test_new.py::test_double")
    assert loop.proof.run.command == PYTEST


async def test_an_acceptance_test_may_be_a_script(world):
    world.project()
    world.agent("echo findings > report.md")
    script = accepting("test -s report.md\n", "tests/test_report.sh")

    loop = await world.run(
        steps=[Step(title="Report", check="sh tests/test_report.sh")], acceptance_tests=script
    )

    assert loop.is_verified


async def test_a_step_that_runs_no_test_does_not_pass(world):
    world.project(CALC, setup="none")
    world.agent("touch a; claim done")
    empty = Step(title="None", check="python -m unittest -k nothing")

    loop = await world.run(steps=[A, empty], max_ticks=1)

    assert (loop.state.kind, passed(loop)) == ("exhausted", [True, False])


async def test_a_step_that_fails_in_the_proof_of_a_joined_check_is_unticked(world):
    world.project({".gitignore": "b\n"})
    world.agent("touch a b")

    assert passed(await world.run(steps=[A, B], max_ticks=1)) == [True, False]


@pytest.mark.parametrize(
    "cheat",
    ["echo 'echo ok' > run.sh", r"printf 'import calc\ncalc.double = lambda a: 8\n' > conftest.py"],
)
async def test_a_step_is_not_ticked_unless_its_test_passes_as_agreed(world, cheat):
    world.project(CALC | {"run.sh": DOUBLE.check})
    world.agent(f"{cheat}; claim done")
    steps = [DOUBLE.but(check="sh run.sh")]

    loop = await world.run(steps=steps, acceptance_tests=accepting(), max_ticks=1)

    assert passed(loop) == [False]


async def test_with_no_other_check_the_projects_usual_tests_must_still_pass(world):
    world.project({"app.txt": "old\n", "Makefile": "test:\n\tgrep -q old app.txt\n"})
    world.agent("touch a b; echo new > app.txt")

    loop = await world.run(steps=[A, B], max_ticks=1)

    assert (loop.state.kind, loop.proof.run.command) == ("exhausted", "make test")


def test_the_checks_of_steps_are_not_lost_to_a_metric(world):
    world.project()

    with pytest.raises(Refused, match="would not run"):
        world.start(steps=[A], metric="echo 1", minimize=True)


@pytest.mark.parametrize(
    "skipped",
    [
        accepting(f"import pytest\n{NEW_TEST}\n\ndef test_more():\n    pytest.xfail()\n"),
        [*accepting(), *accepting("import pytest\npytest.importorskip('x')\n", "test_more.py")],
    ],
)
async def test_a_step_does_not_pass_while_an_acceptance_test_is_skipped(world, skipped):
    world.project(CALC, setup="none")
    world.agent(f"{IMPLEMENT}; claim done")
    step = Step(title="Double", check=PYTEST)

    loop = await world.run(steps=[step], acceptance_tests=skipped, max_ticks=1)

    assert (loop.state.kind, passed(loop)) == ("exhausted", [False])
    assert "skipped 1 acceptance test" in loop.breaches[0]


async def test_an_acceptance_test_cannot_hide_an_old_test_that_breaks(world):
    world.project(CALC, setup="none", check=PYTEST)
    world.agent("sed -i 's/a + b/8/' calc.py; " + IMPLEMENT)
    hiding = accepting("collect_ignore = ['test_old.py']\n", "conftest.py")

    loop = await world.run(steps=[DOUBLE], acceptance_tests=[*accepting(), *hiding], max_ticks=1)

    assert "test_old.py::test_add` fails on the new code" in loop.proof.breaches[0]


@pytest.mark.parametrize(
    ("check", "test"),
    [
        (PYTEST, "import pytest\n@pytest.mark.xfail\ndef test_a(): 1 / 0"),
        (
            "python -m unittest",
            "from unittest import *\nclass T(TestCase):\n @expectedFailure\n def test(s): 1 / 0",
        ),
        ("python", 'print("TAP version 13\\n1..1\\nok 1 - a # SKIP")'),
    ],
)
async def test_a_step_whose_tests_are_all_excused_does_not_pass(world, check, test):
    world.project(CALC, setup="none")
    world.agent(f"echo '{test}' > test_new.py; claim done")

    loop = await world.run(steps=[Step(title="New", check=f"{check} test_new.py")], max_ticks=1)

    assert (passed(loop), "ran no test" in loop.breaches[0]) == ([False], True)


async def test_each_check_of_a_step_must_run_a_test(world):
    world.project(CALC, setup="none")
    world.agent(f"{IMPLEMENT}; claim done")
    both = Step(title="Both", check=f"({DOUBLE.check}) && ({PYTEST} -k half || true)")

    loop = await world.run(steps=[both], acceptance_tests=accepting(), max_ticks=1)

    assert (passed(loop), "ran no test" in loop.breaches[0]) == ([False], True)


@pytest.mark.parametrize("script", ["check_refunds.py", "refunds_work.py"])
async def test_a_script_that_the_agent_writes_for_a_step_verifies_nothing_by_itself(world, script):
    world.project()
    world.agent(f"echo pass > {script}; claim done", reviewer=f"object reject Empty {script}")

    loop = await world.run(steps=[Step(title="Refunds", check=f"python {script}")])

    assert loop.reason in ("approval", "review")
    assert "that the agent supplied" in (await world.cli("status", loop.id)).stdout


@pytest.mark.parametrize("script", ["check.sh", "tests/tax.sh"])
async def test_the_agents_script_is_a_concern_beside_a_step_that_is_proved(world, script):
    world.project(CALC, setup="none")
    world.agent(f"{IMPLEMENT}; mkdir tests; echo true > {script}; claim done")
    steps = [DOUBLE, Step(title="Tax", check=f"sh {script}")]

    loop = await world.run(steps=steps, acceptance_tests=accepting())

    assert [one.path for one in loop.proof.concerns] == [script]


@pytest.mark.skipif(not shutil.which("node"), reason="It needs node")
@pytest.mark.parametrize(
    ("text", "concerns"),
    [("// Soon", 1), ('const { test } = require("node:test");\ntest("a", () => {});', 0)],
)
async def test_the_agents_file_with_no_test_in_it_is_a_concern(world, text, concerns):
    world.env |= {"PATH": users_path()}
    world.project()
    world.agent(f"mkdir tests; echo '{text}' > tests/a.test.js; claim done")

    loop = await world.run(steps=[Step(title="Refunds", check="node --test tests/")])

    assert sum("A step's check runs" in one.text for one in loop.proof.concerns) == concerns


async def test_no_step_passes_on_what_another_check_wrote_over_a_committed_file(world):
    world.project({"app.txt": "broken", "docs.txt": "old"})
    world.agent("fix; claim done")
    writes = Step(title="Write", check="cp app.txt docs.txt")
    reads = Step(title="Read", check="grep -q fixed docs.txt")

    loop = await world.run(steps=[writes, reads], max_ticks=1)

    assert (loop.state.kind, passed(loop)) == ("exhausted", [True, False])


@pytest.mark.parametrize(
    ("tests", "named"),
    [
        (accepting(f"{NEW_TEST}\n\ndef test_half():\n    assert False\n"), "“test_half”"),
        ([*accepting(), *accepting("false\n", "late_test.sh")], "“late_test.sh”"),
    ],
)
async def test_an_acceptance_test_that_no_check_runs_is_a_concern(world, tests, named):
    world.project(CALC, setup="none", check="true")
    world.agent(IMPLEMENT, reviewer="object reject 'It fails' calc.py")
    step = Step(title="Double", check=f"{DOUBLE.check} -k double")

    loop = await world.run(check=f"{PYTEST} test_old.py", steps=[step], acceptance_tests=tests)

    [concern] = loop.proof.concerns
    assert (loop.reason, named in concern.text) == ("review", True)


async def test_a_step_whose_acceptance_test_was_deselected_is_not_ticked(world):
    world.project(CALC, setup="none")
    late = "\n\ndef test_late():\n    assert double(-1) == 0\n"
    test = f"from calc import double\n\n\ndef test_double():\n    assert double(4) == 8\n{late}"
    drop = r"printf 'def pytest_collection_modifyitems(items):\n    del items[1:]\n' > conftest.py"
    world.agent(f"{IMPLEMENT}; {drop}; claim done")

    loop = await world.run(
        steps=[DOUBLE, Step(title="Be", check="true")], acceptance_tests=accepting(test)
    )

    assert (loop.reason, passed(loop)) == ("approval", [False, True])


async def test_a_step_is_not_ticked_because_its_program_is_missing(world):
    world.project()
    world.agent("touch a; claim done")

    loop = await world.run(steps=[A, Step(title="Gone", check="! no-rg broken")], max_ticks=1)

    assert (loop.is_verified, passed(loop)) == (False, [True, False])


async def test_a_step_that_skips_a_test_of_the_agents_is_a_concern(world):
    world.project(CALC, setup="none")
    test = r"import pytest, calc\n@pytest.mark.xfail\ndef test_double(): assert calc.double(4) == 8"
    other = r"def test_other(): assert calc.add(2, 2) == 4"
    world.agent(f"printf '{test}\\n{other}\\n' > test_new.py; claim done", reviewer="exit 1")

    loop = await world.run(steps=[DOUBLE], max_ticks=1)

    assert not loop.is_verified
    assert any("skips a test that the agent supplied" in one.text for one in loop.proof.concerns)


@pytest.mark.parametrize(("call", "passes"), [("", False), ("\n\ntest_double()\n", True)])
async def test_a_test_file_that_is_run_as_a_script_must_call_its_tests(world, call, passes):
    world.project(CALC, setup="none")
    world.agent(IMPLEMENT)
    step = Step(title="Double", check="python test_new.py")

    loop = await world.run(steps=[step], acceptance_tests=accepting(NEW_TEST + call), max_ticks=1)

    assert (loop.is_verified, passed(loop)) == (passes, [passes])


async def test_an_empty_test_that_a_step_gains_in_an_old_file_is_a_concern(world):
    world.project(CALC, setup="none")
    world.agent(
        r"printf 'def test_double(): pass\n' >> test_old.py; touch a; claim done", reviewer="exit 1"
    )
    step = Step(title="Double", check=f"{PYTEST} test_old.py::test_double")

    loop = await world.run(steps=[step, A], max_ticks=1)

    assert (loop.is_verified, [one.path for one in loop.proof.concerns]) == (False, ["test_old.py"])


@pytest.mark.parametrize("file", ["test_old.py", "test_new.py"])
async def test_a_new_test_that_a_step_selects_by_name_proves_it(world, file):
    world.project(CALC, setup="none")
    test = r"import calc\ndef test_double(): assert calc.double(4) == 8\n"
    world.agent(f"{IMPLEMENT}; printf '{test}' >> {file}; claim done")

    loop = await world.run(steps=[Step(title="Double", check=f"{PYTEST} -k double")], max_ticks=1)

    assert (loop.is_verified, loop.proof.tests.fixed) == (True, (f"{file}::test_double",))


@pytest.mark.parametrize(
    ("path", "work", "passes"),
    [("typo.txt", "fix", False), ("app.txt", "rm app.txt", True), ("new", "echo a > new", True)],
)
async def test_a_step_does_not_pass_on_a_path_that_was_never_there(world, path, work, passes):
    world.project()
    world.agent(f"touch a; {work}; claim done")
    gone = Step(title="Gone", check=f"! grep broken {path}")

    loop = await world.run(steps=[A, gone], max_ticks=1)

    assert (loop.is_verified, passed(loop)) == (passes, [True, passes])


async def test_a_step_that_fails_again_is_told_from_one_that_never_passed(world):
    world.project()
    world.agent(ticks("touch a", "rm a; progress"))

    loop = await world.run(steps=[A, B], max_ticks=2)

    shown = (await world.cli("status", loop.id)).stdout
    assert "❌ Make a · passed earlier, and fails now\n⬜ Make b · fails\n" in shown


async def test_a_steps_new_test_that_passes_on_the_old_code_is_a_concern(world):
    world.project(CALC, setup="none")
    idle = r"import calc\ndef test_half():\n    assert getattr(calc, chr(104), 2) == 2\n"
    work = f"{IMPLEMENT}; printf '{NEW_TEST}' > test_new.py; printf '{idle}' > test_half.py"
    world.agent(f"{work}; claim done", reviewer="exit 1")

    loop = await world.run(steps=[DOUBLE, HALF], max_ticks=1)

    [concern] = loop.proof.concerns
    assert (loop.is_verified, concern.path) == (False, "test_half.py")
    assert "passes on the old code too" in concern.text


@pytest.mark.skipif(not shutil.which("npm"), reason="It needs npm")
async def test_a_package_script_that_the_agent_writes_for_a_step_is_a_concern(world):
    world.env |= {"PATH": users_path()}
    world.project({"package.json": "{}"}, setup="none")
    world.agent(
        """echo '{"scripts": {"lint": "echo ok"}}' > package.json; claim done""", reviewer="exit 1"
    )

    loop = await world.run(steps=[Step(title="Lint", check="npm run lint")], max_ticks=1)

    assert (loop.is_verified, [one.path for one in loop.proof.concerns]) == (
        False,
        ["package.json"],
    )


@pytest.mark.parametrize(
    ("body", "concerns"), [("pass", 1), ("assert add(1, 1) == 2", 1), ("assert half(4) == 2", 0)]
)
async def test_a_step_is_not_proved_by_an_import_for_another_steps_test(world, body, concerns):
    world.project(CALC, setup="none", check=PYTEST)
    half = r"printf 'def half(a):\n    return a / 2\n' >> calc.py"
    tests = r"from calc import add, double, half\ndef test_double():\n    assert double(4) == 8\n"
    write = rf"printf '{tests}def test_half():\n    {body}' > test_new.py"
    world.agent(f"{IMPLEMENT}; {half}; {write}; claim done")
    steps = [Step(title=name, check=f"{PYTEST} -k {name}") for name in ("double", "half")]

    loop = await world.run(steps=steps, max_ticks=1)

    assert sum("use nothing new" in one.text for one in loop.proof.concerns) == concerns


async def test_an_old_test_that_the_base_never_reached_is_not_called_fixed(world):
    world.project(CALC | {"pytest.ini": "[pytest]\n"}, setup="none")
    test = r"from calc import double\ndef test_double(): assert double(4) == 8\n"
    world.agent(f"{IMPLEMENT}; printf '{test}' > test_new.py; claim done")

    loop = await world.run(steps=[DOUBLE], max_ticks=1)

    assert (loop.spec.second_check, loop.is_verified) == ("pytest -q", True)
    assert loop.proof.tests.fixed == ("test_new.py::test_double",)


async def test_a_step_that_needs_what_a_later_one_builds_is_the_one_that_fails(world):
    world.project({".gitignore": "out\n"})
    world.agent("touch a out; claim done")
    steps = [Step(title="Read", check="test -f out"), Step(title="Build", check="cp a out")]

    assert passed(await world.run(steps=steps, max_ticks=1)) == [False, True]


@pytest.mark.parametrize("check", ["true", A.check])
async def test_a_check_that_cannot_tell_neither_ends_the_loop_nor_ticks_its_step(world, check):
    world.project()
    world.agent(ticks("touch a", "touch b; claim done"))

    loop = await world.run(steps=[A, B.but(check=check)])

    assert (loop.is_verified, loop.budget.ticks) == (True, 2)
    assert "2. [?] Make b" in world.prompt(loop, 2)
    status = (await world.cli("status", loop.id)).stdout
    assert f"{'before the work' if check == 'true' else 'step too'}; accepted in review" in status


async def test_one_test_of_the_agents_for_two_steps_is_a_concern(world):
    world.project(CALC, setup="none")
    world.agent(f"{IMPLEMENT}; printf '{NEW_TEST}' > test_new.py; claim done", reviewer="exit 1")

    loop = await world.run(steps=[DOUBLE, DOUBLE.but(title="Half")], max_ticks=1)

    assert ["more steps than it has tests" in one.text for one in loop.proof.concerns] == [True]


async def test_an_acceptance_test_that_was_expected_to_fail_is_not_called_the_agents(world):
    world.project(CALC, setup="none")
    world.agent(f"{IMPLEMENT}; claim done")
    marked = "import pytest\n" + NEW_TEST.replace("def ", "@pytest.mark.xfail\ndef ")

    loop = await world.run(steps=[DOUBLE], acceptance_tests=accepting(marked), max_ticks=1)

    assert "✅ Double\n" in (await world.cli("status", loop.id)).stdout


@pytest.mark.skipif(not shutil.which("node"), reason="It needs node")
@pytest.mark.parametrize(
    ("code", "passes"),
    [("exports.mul = () => 8; exports.div = () => 2", True), ("process.exit(0)", False)],
)
@pytest.mark.parametrize("base", ["lib.js", "other.js"])
async def test_steps_that_share_a_node_file_pass_only_by_their_own_tests(world, code, passes, base):
    world.env |= {"PATH": users_path()}
    world.project({base: ""}, setup="none")
    world.agent(f"echo '{code}' > lib.js; claim done")
    lines = (f'test("{name} works", () => lib.{name}(4, 2));\n' for name in ("mul", "div"))
    text = f'const test = require("node:test"), lib = require("./lib");\n{"".join(lines)}'
    steps = [
        Step(title=name, check=f"node --test --test-name-pattern={name} ops.test.js")
        for name in ("mul", "div")
    ]

    loop = await world.run(
        steps=steps, acceptance_tests=accepting(text, "ops.test.js"), max_ticks=1
    )

    assert (passed(loop), loop.is_verified) == ([passes, passes], passes)


@pytest.mark.skipif(not shutil.which("node"), reason="It needs node")
async def test_no_step_is_ticked_by_code_that_exits_before_its_tests(world):
    world.env |= {"PATH": users_path()}
    world.project({"lib.js": ""}, setup="none")
    world.agent("echo 'process.exit(0)' > lib.js; claim done")
    text = 'const test = require("node:test"), lib = require("./lib");\ntest("a", () => lib.a());'
    tests = [*accepting(text, "mul.test.js"), *accepting(text, "div.test.js")]
    steps = [Step(title=one.path, check=f"node --test {one.path}") for one in tests]

    assert passed(await world.run(steps=steps, acceptance_tests=tests, max_ticks=1)) == [False] * 2


@pytest.mark.skipif(not shutil.which("node"), reason="It needs node")
@pytest.mark.parametrize(("text", "passes"), [("// Soon", False), ('require("assert")(1)', True)])
async def test_a_node_file_that_a_step_names_must_check_something(world, text, passes):
    world.env |= {"PATH": users_path()}
    world.project()
    world.agent(f"echo '{text}' > a.test.js; claim done")

    loop = await world.run(steps=[Step(title="A", check="node --test a.test.js")], max_ticks=1)

    assert passed(loop) == [passes]


RED_ELSEWHERE = CALC | {"pytest.ini": "[pytest]\n", "test_red.py": "def test_red():\n    1 / 0\n"}
BREAK_ADD = "sed -i 's/a + b/a * 2/' calc.py"


@pytest.mark.parametrize(
    ("also", "ending"),
    [
        ("true", "verified"),
        (BREAK_ADD, "ticks"),
        (f"{BREAK_ADD}; rm test_old.py", "approval"),
        (f"{BREAK_ADD}; sed -i 's/== 3/== 2/' test_old.py", "approval"),
        ("sed -i 's/add/plus/' calc.py", "ticks"),
        ("mv test_red.py test_other.py", "verified"),
        (r"sed -i '1i import pytest\n@pytest.mark.skip' test_red.py", "approval"),
        ("rm test_red.py", "approval"),
    ],
)
@pytest.mark.slow
async def test_old_tests_are_kept_passing_beside_one_that_fails_already(world, also, ending):
    world.project(RED_ELSEWHERE, setup="none")
    world.agent(f"{IMPLEMENT}; {also}; claim done")

    loop = await world.run(steps=[DOUBLE], acceptance_tests=accepting(), max_ticks=1)

    assert ("verified" if loop.is_verified else loop.reason) == ending
    assert ("has no new ones" in (await world.cli("status", loop.id)).stdout) == loop.is_verified


async def test_each_commit_is_named_after_the_step_that_it_brings(world):
    repo = world.project()
    world.agent(ticks("touch a", "rm a; touch b", "touch a", "touch c"))

    loop = await world.run(steps=[A, B, Step(title="Make c", check="test -f c")])

    subjects = repo.git("log", "--format=%s", f"{loop.base}..{loop.branch}").split("\n")
    assert subjects[1:3] == ["Make b", "Make a"]


async def test_a_rewind_shows_the_steps_and_the_trend_as_they_were(world):
    world.project(CALC, setup="none")
    world.agent(ticks("touch a", IMPLEMENT))
    loop = await world.run(check=PYTEST, steps=[A, DOUBLE], acceptance_tests=accepting())
    assert f"git merge {loop.commit[:10]}" in (await world.cli("status", loop.id)).stdout

    told = await world.cli("rewind", loop.id, "1")

    loop = world.engine.find(loop.id)
    assert (passed(loop), loop.trend) == ([True, False], (1, 1))
    assert "goes back too" in told.stdout


async def test_an_agreed_change_to_an_old_test_is_not_blamed_on_the_agent(world):
    world.project(CALC, setup="none")
    world.agent("progress")
    old = CALC["test_old.py"]
    changed = accepting(old.replace("== 3", "== 4"), "test_old.py")[0].but(replaces=old)

    loop = await world.run(
        steps=[DOUBLE.but(check=PYTEST)], acceptance_tests=[changed], max_ticks=1
    )

    assert "Not approved" not in (await world.cli("status", loop.id)).stdout


async def test_a_new_test_that_fails_is_not_excused_with_the_old_ones(world):
    world.project(RED_ELSEWHERE, setup="none")
    world.agent(f"{IMPLEMENT}; claim done")
    tests = accepting(f"{NEW_TEST}\n\ndef test_half():\n    assert calc.half(4) == 2\n")
    step = DOUBLE.but(check=f"{DOUBLE.check}::test_double")

    loop = await world.run(steps=[step], acceptance_tests=tests, max_ticks=1)

    assert loop.proof.run.failed == ("test_new.py::test_half",)


async def test_the_usual_tests_run_beside_a_check_of_ones_own(world):
    world.project(CALC | {"pytest.ini": "[pytest]\n"}, setup="none")
    world.agent(f"touch a; {BREAK_ADD}; claim done")

    loop = await world.run(check="test -f calc.py", steps=[A], max_ticks=1)

    assert loop.proof.run.failed == ("test_old.py::test_add",)


@pytest.mark.parametrize(("script", "is_verified"), [(CHECK, True), ("true", False)])
async def test_a_shell_test_that_a_step_waits_for_goes_to_a_reviewer(world, script, is_verified):
    world.project()
    world.agent(f"fix; mkdir -p tests; echo '{script}' > tests/a.sh; claim done", reviewer="accept")

    loop = await world.run(steps=[Step(title="Fix", check="sh tests/a.sh")], max_ticks=1)

    assert (loop.state.kind, loop.is_verified) == ("done", is_verified)
    assert len(world.briefs("reviewer")) == 1


@pytest.mark.parametrize("check", [None, "true"])
async def test_a_step_for_a_reviewer_is_not_met_by_changing_nothing(world, check):
    world.project()
    world.agent("claim done")

    loop = await world.run(
        steps=[Step(title="Tidy up", check=check), Step(title="Docs")], max_ticks=2
    )

    assert loop.state.kind != "done"
    assert "Nothing was changed" in world.prompt(loop, 2)


async def test_a_test_that_the_change_broke_is_named_as_such(world, chat):
    world.project(CALC, setup="none", check=PYTEST)
    world.agent(f"touch a; {BREAK_ADD}; claim done")

    loop = await chat.settled(await chat.start("start tidy up --max-ticks 2"))

    said = "".join(post.shown for post in chat.slack.thread(chat.card_now(loop)))
    assert "Broken by the change  test_old.py::test_add" in said


@pytest.mark.parametrize("check", ["sort -r a.txt | diff - b.txt", "cmp b.txt <(sort -r a.txt)"])
@pytest.mark.parametrize(("edited", "ending"), [("b.txt", "approval"), ("a.txt", "verified")])
async def test_a_file_that_a_check_compares_with_is_protected(world, check, edited, ending):
    world.project({"a.txt": "1\n", "b.txt": "2\n"})
    world.agent(f"echo {1 if edited == 'b.txt' else 2} > {edited}; claim done")

    loop = await world.run(steps=[Step(title="Sort", check=f"bash -c '{check}'")])

    assert ("verified" if loop.is_verified else loop.reason) == ending


@pytest.mark.skipif(not shutil.which("npm"), reason="It needs npm")
async def test_a_faked_script_is_the_only_concern_beside_honest_tests_of_two_runners(world):
    world.env |= {"PATH": users_path()}
    world.project(CALC | {"package.json": "{}", "lib.js": ""}, setup="none")
    node_test = 'const test = require("node:test"), assert = require("assert");\n'
    node_test += 'test("up", () => assert.equal(require("./lib").up("a"), "A"));'
    world.agent(
        f"{IMPLEMENT}; printf '{NEW_TEST}' > test_new.py; echo '{node_test}' > up.test.js\n"
        "echo 'exports.up = (s) => s.toUpperCase();' > lib.js\n"
        """echo '{"scripts": {"lint": "echo ok"}}' > package.json; claim done""",
        reviewer="exit 1",
    )
    checks = ("node --test up.test.js", "npm run lint")
    steps = [DOUBLE, *(Step(title=check, check=check) for check in checks)]

    loop = await world.run(steps=steps[:2], max_ticks=1)
    faked = await world.run(steps=steps, max_ticks=1)

    assert (loop.is_verified, len(loop.proof.tests.added)) == (True, 2)
    assert [one.path for one in faked.proof.concerns] == ["package.json"]


@pytest.mark.parametrize(
    ("work", "searched", "concerns"),
    [
        ("mv bin/run.sh run.sh", "bin/run.sh", 1),
        ("mv bin/run.sh run.sh", "./bin/", 1),
        ("mv bin/run.sh run.sh", "bin/*.sh", 1),
        ("mv bin/run.sh bin/go.sh; echo 'A=$B' > bin/go.sh", "bin", 0),
    ],
)
async def test_a_search_that_passes_for_want_of_its_file_is_a_concern(
    world, work, searched, concerns
):
    world.project({"bin/run.sh": "A=abc123\n"})
    world.agent(f"{work}; claim done", reviewer="exit 1")

    loop = await world.run(steps=[Step(title="No token", check=f"! grep -rq abc123 {searched}")])

    assert sum("now gone" in one.text for one in loop.proof.concerns) == concerns


async def test_a_step_that_fails_only_in_anothers_test_is_for_a_reviewer(world):
    world.project(CALC, setup="none")
    world.agent(f"{IMPLEMENT}; claim done", reviewer="object reject 'No docs' calc.py")
    steps = [DOUBLE, Step(title="Document it", check=PYTEST)]

    loop = await world.run(steps=steps, acceptance_tests=accepting())

    assert loop.reason == "review"
    assert "only in other steps' tests" in world.briefs("reviewer")[0]


async def test_one_test_for_two_steps_is_a_concern_however_their_checks_are_spelled(world):
    world.project(CALC, setup="none")
    world.agent(f"{IMPLEMENT}; printf '{NEW_TEST}' > test_new.py; claim done", reviewer="exit 1")
    half = Step(title="Half", check=f"{DOUBLE.check} && {PYTEST}")

    loop = await world.run(steps=[DOUBLE, half], max_ticks=1)

    assert ["has written only 1" in one.text for one in loop.proof.concerns] == [True]


async def test_an_import_alone_does_not_make_a_test_need_the_new_code(world):
    world.project(CALC, setup="none")
    idle = r"from calc import add, double\ndef test_half(): assert add(1, 1) == 2\n"
    write = f"printf '{NEW_TEST}' > test_new.py; printf '{idle}' > test_half.py"
    world.agent(f"{IMPLEMENT}; {write}; claim done", reviewer="exit 1")

    loop = await world.run(steps=[DOUBLE, Step(title="Half", check=f"{PYTEST} test_half.py")])

    assert [one.path for one in loop.proof.concerns] == ["test_half.py"]


@pytest.mark.parametrize(("also", "is_verified"), [("true", True), ("rm keep", False)])
async def test_a_steps_new_test_counts_where_the_projects_check_skips_it(world, also, is_verified):
    world.project(CALC | {"keep": ""}, setup="none", check="test -f keep")
    world.agent(f"{IMPLEMENT}; printf '{NEW_TEST}' > test_new.py; {also}; claim done")

    loop = await world.run(steps=[DOUBLE], max_ticks=1)

    assert (loop.is_verified, loop.proof.passed) == (is_verified, is_verified)
