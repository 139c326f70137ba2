import shlex

import pytest

from tests.harness.world import CHECK
from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.grammar import parse_argv, parse_chat
from treadle_bot.demo.scripted_model import Reply, ScriptedModel, bash, by_tick
from treadle_core.errors import Refused
from treadle_core.features.learning.guards import DenyCommand
from treadle_core.origin import Origin, act_for

FILES = {
    "app.txt": "broken\nprint(old)\n",
    "vendor/lib.txt": "",
    "schema.txt": "1\n",
    "gen.txt": "1\n",
}
FIX = "sed -i s/broken/fixed/ app.txt"


@pytest.fixture(autouse=True)
def repo(world):
    return world.project(FILES, check=CHECK)


def rules(world, typed):
    act_for(Origin(user="operator"))
    command = parse_argv(["rules", *shlex.split(typed)])
    return perform(CommandCall(world.engine, command, folder=world.root)).data


@pytest.mark.parametrize(
    ("guard", "offence", "repair"),
    [
        ("--deny-path 'vendor/**'", "echo x > vendor/lib.txt", ": > vendor/lib.txt"),
        (r"--deny-pattern 'print\('", "echo 'print(1)' >> app.txt", "sed -i 3d app.txt"),
        ("--deny-secrets", f"echo AKIA{'A' * 16} >> app.txt", "sed -i 3d app.txt"),
        ("--max-lines 5", "seq 9 >> app.txt", "sed -i '3,$d' app.txt"),
        ("--no-root-files", "touch scratch.txt", "mv scratch.txt vendor"),
        (
            "--after schema.txt --run 'cmp schema.txt gen.txt'",
            "echo 2 > schema.txt",
            "echo 2 > gen.txt",
        ),
    ],
)
async def test_a_result_that_breaks_a_guard_is_not_done_and_the_next_tick_is_told(
    world, guard, offence, repair
):
    rules(world, f"add 'Mind the rule' {guard}")
    world.agent(f"{FIX}; claim done; if [ $TICK = 1 ]; then {offence}; else {repair}; fi")

    loop = await world.run()

    assert (loop.is_verified, loop.budget.ticks) == (True, 2)
    assert "- Mind the rule" in world.prompt(loop, 1)
    assert "breaks the rule “Mind the rule”" in world.prompt(loop, 2)


async def test_a_guard_that_came_during_the_tick_still_stops_the_proof(world):
    world.agent(f"signal agent; await go; {FIX}; claim done")
    async with world.driving():
        loop = world.start(max_ticks=1)
        await world.signalled("agent")

        rules(world, "add 'Hands off' --deny-path app.txt")
        world.release("go")

        loop = await world.at_rest(loop)
    assert loop.state.kind == "exhausted"
    assert "app.txt breaks the rule “Hands off”" in (await world.cli("status", loop.id)).stdout


@pytest.mark.slow
async def test_claude_codes_calls_are_blocked_with_the_reason_even_by_a_guard_that_raises(
    world, repo
):
    for text, guard in {
        "Leave vendor alone": "--deny-path vendor/",
        "Use pnpm": "--deny-command 'npm install'",
        "No stutter": "--deny-pattern '^(a|aa)+(b|bb)*\\1{9}$'",
    }.items():
        rules(world, f"add '{text}' {guard}")
    steps = [
        Reply("", "Write", {"file_path": "vendor/new.txt", "content": "x"}),
        bash("touch ran; npm  'install' x"),
        Reply("", "Write", {"file_path": "slow.txt", "content": "a" * 90 + "!"}),
        bash(f'{FIX}; sed -i s/in-progress/done/ "$TREADLE_STATE_FILE"'),
    ]
    async with ScriptedModel(by_tick([steps])) as model:
        world.use_model(model)
        del world.engine

        loop = await world.run()

    assert (loop.is_verified, repo.files(loop.branch)) == (True, set(FILES))
    assert "Use pnpm" not in model.requests[0].text
    for reason in ("“Leave vendor alone”", "“Use pnpm”", "could not be held against"):
        assert reason in model.requests[-1].text


@pytest.mark.parametrize(
    ("command", "is_forbidden"),
    [("cd x && /usr/bin/git  push -f", True), ("git pushd", False), ("legit push", False)],
)
def test_a_command_guard_matches_whole_words(command, is_forbidden):
    assert DenyCommand(command="git push").forbids_running(command) == is_forbidden


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("add x --deny-pattern 'print('", "Put a backslash"),
        ("add x --deny-pattern '.*'", "also catches the good sample"),
        ("add x --deny-path '*'", "also catches the good sample"),
        ("add x --deny-pattern TODO --bad FIXME", "does not catch the bad sample"),
        ("add x --deny-path a --no-root-files", "one guard"),
        ("add x --after a", "go together"),
        (f"add 'use ghp_{'a' * 36}'", "secrets are never stored"),
        (f"add {'x' * 501}", "1 to 500 characters"),
        ("add x --project none", "belong to a project"),
        ("promote R9", "no lesson “R9”"),
        ("promte R1", "Did you mean “promote”"),
    ],
    ids=lambda value: value[:30],
)
async def test_a_bad_rule_is_refused_with_its_cause(world, typed, cause):
    with pytest.raises(Refused, match=cause):
        rules(world, typed)

    assert rules(world, "list") == []


async def test_rules_and_their_guards_travel_through_markdown(world):
    world.project(name="other")
    act_for(Origin(user="operator"))
    for typed in ("Use tabs", "No arrows --deny-pattern “-->|=>”", "use tabs."):
        perform(CommandCall(world.engine, parse_chat(f"rules add {typed} --project shop")))
    exported = rules(world, "export --project shop")
    saved = f"\ufeff# Notes\n```\n- not a rule\n```\n{exported}* Wrapped\n  over lines\n"
    (world.root / "AGENTS.md").write_bytes(saved.replace("\n", "\r\n").encode())

    for _ in range(2):
        rules(world, "import AGENTS.md --project other")

    assert exported.startswith("## Rules\n\n- Use tabs\n- No arrows\n")
    assert rules(world, "export --project other") == f"{exported}- Wrapped over lines\n"
