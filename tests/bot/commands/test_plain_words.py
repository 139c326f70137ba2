import pytest

from treadle_bot.commands.plain_words import UnclearCommand, understood
from treadle_core.errors import Refused


@pytest.mark.parametrize(
    "text",
    [
        "fix the tests",
        "what is this?",
        "list the endpoints of the API",
        "help me with the cart",
        "status of the migration?",
        "log in is broken",
        "for each route, add a test",
        "run the tests and tell me",
        "rules for refunds are where?",
        "why does --max-cost 3 fail?",
        "hello",
    ],
)
def test_plain_words_go_to_the_assistant_as_they_are(text):
    command = understood(text)

    assert (command.verb.name, command.text) == ("ask", text)


def test_plain_words_take_options():
    assert understood("fix the tests --max-ticks 3").options == {"max_ticks": 3}


@pytest.mark.parametrize(
    ("text", "corrected"),
    [
        ("strat fix the tests", "start fix the tests"),
        ("stpo a2b3", "stop a2b3"),
        ("lsit --all", "list --all"),
        ("Stauts a2b3c4", "status a2b3c4"),
        ("rule add Be brief", "rules add Be brief"),
        ("run fix it --check true", "start fix it --check true"),
    ],
)
def test_a_slip_in_a_verb_is_corrected(text, corrected):
    with pytest.raises(UnclearCommand) as slip:
        understood(text)

    assert slip.value.corrected == corrected


@pytest.mark.parametrize("text", ["stop the build now", "fix it --max-cots 3", "doctor"])
def test_what_was_meant_as_a_command_costs_nothing(text):
    with pytest.raises(Refused):
        understood(text)


def test_remember_makes_a_rule_anywhere():
    command = understood("Remember: use tabs")

    assert (command.verb.name, command.text) == ("rules", "add use tabs")
