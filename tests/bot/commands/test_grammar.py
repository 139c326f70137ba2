from datetime import timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadle_bot.commands.grammar import UnknownVerb, parse_argv, parse_chat
from treadle_core.errors import Refused


def start(text):
    command = parse_chat(f"start {text}")
    return command.text, command.options


def refusal(parse, typed):
    with pytest.raises(Refused) as refused:
        parse(typed)
    return str(refused.value)


THREE_TICKS = ["--max-ticks=3", "—max-ticks 3", "–max-ticks 3", "--max-ticks 03", "--Max-Ticks 3"]


@pytest.mark.parametrize("typed", [*THREE_TICKS, "--max-ticks “3”", "--max-ticks\u00a0`3`"])
def test_every_spelling_of_an_option_means_the_same_in_chat(typed):
    assert start(f"fix it {typed}") == ("fix it", {"max_ticks": 3})


@pytest.mark.parametrize("typed", THREE_TICKS)
def test_every_spelling_of_an_option_means_the_same_in_a_shell(typed):
    command = parse_argv(["run", "fix it", *typed.split()])
    assert (command.text, command.options) == ("fix it", {"max_ticks": 3})


@pytest.mark.parametrize("miss", ["--max-tick", "--maxticks", "--max_ticks", "-max-ticks"])
def test_a_near_miss_is_refused_with_the_corrected_command(miss):
    in_chat = refusal(parse_chat, f'start fix it --check "pytest -q" {miss} 3')
    in_a_shell = refusal(parse_argv, ["run", "fix it", miss, "3"])

    assert in_chat.endswith('start fix it --check "pytest -q" --max-ticks 3')
    assert in_a_shell.endswith("treadle run 'fix it' --max-ticks 3")


@pytest.mark.parametrize(
    "goal",
    [
        "fix the shop's cart (v2)\nand the “basket” too",
        "make --verbose work",
        "document the --max-ticks option in the README",
        "add a --mode flag to the exporter",
        "make `ruff format --check` pass",
        'explain what "black --check src" does',
        "speed it up — check the profile first",
        "the users' carts and the '90s theme",
        'support 5" screens',
    ],
)
def test_a_goal_is_kept_as_typed(goal):
    assert start(goal) == (goal, {})
    assert start(f'{goal} --check "make test" --max-cost $2.50') == (
        goal,
        {"check": "make test", "max_cost": Decimal("2.50")},
    )


@pytest.mark.parametrize(
    ("typed", "check"),
    [
        ("pytest -q --maxfail 1 -k 'a or b'", "pytest -q --maxfail 1 -k 'a or b'"),
        ("'pytest -q'", "pytest -q"),
        ("`pytest -q`", "pytest -q"),
        ("```pytest -q```", "pytest -q"),
        ("```\npytest -q\n```", "pytest -q"),
        ("“pytest -k ‘a or b’ —tb=short”", "pytest -k 'a or b' --tb=short"),
        ("! grep '“Buy now” —x' a && ls “b c”", "! grep '“Buy now” —x' a && ls \"b c\""),
        ('`grep "Don’t" a —color`', 'grep "Don’t" a --color'),
        ("“grep 'It’s' a”", "grep 'It’s' a"),
        ("echo “it's” “it's”", 'echo "it\'s" "it\'s"'),
        ('"ruff format --check ."', "ruff format --check ."),
        ("'ruff format --check .'", "ruff format --check ."),
        ('"python -c "print(1)""', 'python -c "print(1)"'),
        (r'"python -c \"print(1)\""', 'python -c "print(1)"'),
        ('"$PYTHON" -m pytest', '"$PYTHON" -m pytest'),
        ('"./a" && "./b"', '"./a" && "./b"'),
        ("""'grep -q "it" file'""", 'grep -q "it" file'),
    ],
)
def test_a_command_may_be_bare_or_in_any_quotes(typed, check):
    for ending, more in (("", {}), (" --max-ticks 3", {"max_ticks": 3})):
        assert start(f"fix it --check {typed}{ending}") == ("fix it", {"check": check, **more})


@pytest.mark.parametrize(("typed", "seconds"), [("90s", 90), ("30 min", 1800), ("1H30M", 5400)])
def test_a_time_is_read_with_its_unit(typed, seconds):
    assert start(f"x --tick-timeout {typed}")[1] == {"tick_timeout": timedelta(seconds=seconds)}


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("x --max-ticks", "--max-ticks needs a value"),
        ("x --max-ticks 0", "whole number above 0"),
        ("x --max-ticks three", "whole number above 0"),
        ("x --max-cost 1,50", "amount of dollars"),
        ("x --max-cost nan", "amount of dollars"),
        ("x --tick-timeout 30", "with a unit"),
        ("x --check make --check tox", "given twice"),
        ('x --check "pytest -q', "no closing"),
        ('x --check "pytest -q" please', "“please” follows the quoted value"),
        ('x --check "pytest -q" --max-ticks 3 please', "Options go at the end"),
        ("--max-ticks 3 fix it", "Options go at the end"),
        ("x --check make test --max-ticks 2 please", "Options go at the end"),
        ("x --max-cost 1 --timeout 5m", "Options go at the end"),
        ("x --max-ticks 1 --budget 2", "Did you mean --max-cost"),
        ("x --max-turns 2", "Did you mean --max-ticks"),
        ("x — max-ticks 2", "Did you mean --max-ticks"),
        ("x --channel general", "needs a channel's id"),
        ("x" * 50_000, "longer than 40,000"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_option_is_refused_with_its_cause(typed, cause):
    assert cause in refusal(start, typed)


def test_an_unknown_verb_offers_the_nearest():
    with pytest.raises(UnknownVerb, match="Did you mean `status`"):
        parse_chat("stauts k3")
    with pytest.raises(UnknownVerb, match="Did you mean `start`"):
        parse_chat("run fix it")


def test_a_shell_refuses_what_it_does_not_know():
    assert "no option --verbose" in refusal(parse_argv, ["run", "make", "--verbose", "work"])
    assert "more than" in refusal(parse_argv, ["status", "k3", "f9"])
    assert parse_argv(["run", "--", "--verbose", "work"]).text == "--verbose work"


def test_a_shell_joins_a_value_that_was_in_curly_quotes():
    assert parse_argv(["run", "x", "--check", "“pytest", "-q”"]).options == {"check": "pytest -q"}


PIECES = [
    "--check",
    "--max-ticks",
    "--chek",
    "—model",
    '"',
    "'",
    "`",
    "“",
    " ",
    "\n",
    "3",
    "a",
    "=",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_is_refused_or_begins_with_its_goal(text):
    try:
        goal, _ = start(text)
    except Refused:
        return
    assert text.strip().startswith(goal)


def test_a_switch_that_is_set_to_false_is_off():
    assert parse_argv(["prune", "--apply=false"]).options == {}
    assert parse_argv(["backup", "--with-secrets=no"]).options == {}
    assert parse_chat("stop k3 --all false").options == {}
    assert parse_chat("start fix it --ship=false").options == {"ship": False}


@pytest.mark.parametrize("rest", ["", "\n- [ ] Other\n  check: `tsc --project a`"])
def test_options_on_a_tasks_check_line_belong_to_that_check(rest):
    goal = f"tidy up\n- [ ] Formatted\n  check: black --check .{rest}"

    assert start(f"{goal} --max-ticks 3") == (goal, {"max_ticks": 3})
    assert start(f"{goal}\n--check make") == (goal, {"check": "make"})


def test_an_option_that_may_be_the_last_checks_or_treadles_is_asked_about():
    with pytest.raises(Refused, match="Put the check in backticks"):
        start("tidy up\n- [ ] Built\n  check: tsc --project blog")

    goal = "tidy up\n- [ ] Built\n  check: `tsc --project a`"
    assert start(f"{goal} --project blog") == (goal, {"project": "blog"})


@pytest.mark.parametrize("goal", ["also run black --check .", "add cargo fmt --all -- --check"])
def test_a_formatters_check_flag_is_part_of_the_text(goal):
    assert start(f"{goal} --max-ticks 3") == (goal, {"max_ticks": 3})


def test_a_check_flag_that_could_be_either_is_asked_about():
    assert "in backticks" in refusal(start, "make sure git diff --check passes too")
    assert start("paint it black --check `make a`") == ("paint it black", {"check": "make a"})


def test_a_check_may_have_a_formatters_check_flag():
    assert start("x --check ruff format --check .") == ("x", {"check": "ruff format --check ."})
