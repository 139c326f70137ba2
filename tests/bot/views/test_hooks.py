import pytest

from treadle_bot.views.hooks import describe_job, describe_outcome, describe_wait
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.states import Job, Reason


@pytest.mark.parametrize(
    ("family", "describe"),
    [(Job, describe_job), (Reason, describe_wait), (Outcome, describe_outcome)],
)
def test_every_kind_that_a_feature_declares_has_a_view(family, describe):
    fallback = describe.dispatch(object)

    assert len(family.kinds) > 10
    assert [kind for kind, one in family.kinds.items() if describe.dispatch(one) is fallback] == []
