import pytest

from treadle_bot.commands.in_thread import as_command
from treadle_core.errors import Refused


def read(text, mentions_bot=False):
    command = as_command(text, [], "k3f9x2".startswith, mentions_bot=mentions_bot)
    return command and (command.verb.name, command.text, command.options)


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("stop", ("stop", "", {})),
        ("Pause.", ("pause", "", {})),
        ("stop k3", ("stop", "k3", {})),
        ("stop --all", ("stop", "", {"all": True})),
        ("resume —max-ticks 30", ("resume", "", {"max_ticks": 30})),
        ("rewind 2", ("rewind", "2", {})),
        ("fork", ("fork", "", {})),
        ("say k3f9x2 hello there", ("say", "k3f9x2 hello there", {})),
        ("edit k3f9x2 a new goal", ("edit", "k3f9x2 a new goal", {})),
        ("help start", ("help", "start", {})),
    ],
)
def test_a_reply_that_is_wholly_a_command_is_one(text, command):
    assert read(text) == command


@pytest.mark.parametrize(
    "text",
    [
        "stop using mocks",
        "stop it",
        "stop s3",
        "stop k3 from reading the cache",
        "rewind the tape",
        "edit the second step",
        "log errors",
        "list users",
        "help me",
        "start with the parser",
        "run the tests",
        "approve invoices automatically",
    ],
)
def test_any_other_reply_steers(text):
    assert read(text) is None


def test_start_needs_a_mention():
    assert read("start refunds", mentions_bot=True) == ("start", "refunds", {})
    assert read("start over", mentions_bot=True) is None


@pytest.mark.parametrize("text", ["resume --max-tick 3", "resume --max-ticks lots"])
def test_a_mistyped_command_is_refused_and_not_taken_for_advice(text):
    with pytest.raises(Refused, match="--max-ticks"):
        read(text)
