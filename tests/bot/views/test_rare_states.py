"""What a card or post offers in states that few whole loops reach."""

from datetime import UTC, datetime

import pytest

from treadle_bot.views.card import card
from treadle_bot.views.parts import Buttons, Facts
from treadle_bot.views.reports import report
from treadle_bot.views.samples import sample_loop, samples
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import Done


def labels(view):
    return [one.label for part in view.parts if isinstance(part, Buttons) for one in part.buttons]


def test_a_failure_offers_resume_once_on_its_card_and_on_its_post():
    loop = sample_loop().but(state=Failed(cause="setup", detail="It failed."))

    for view in (card(loop, datetime.now(UTC)), report(loop)):
        assert labels(view).count("Resume") == 1


@pytest.mark.parametrize(
    ("state", "shown"),
    [(Done(evidence="nothing_to_do"), "passed"), (Failed(cause="audit", detail=""), "failed")],
)
def test_a_loop_that_its_first_check_ended_shows_that_result(state, shown):
    view = card(sample_loop().but(state=state), datetime.now(UTC))

    [facts] = [part for part in view.parts if isinstance(part, Facts)]
    assert facts.rows["Check"].spans == (shown,)


def test_the_plan_that_doctor_tries_is_a_whole_one():
    assert "Here is a plan" in samples()["plan"].summary
