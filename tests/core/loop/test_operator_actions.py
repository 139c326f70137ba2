import pytest

from tests.harness.rules import DrivenLoop, new_loop, start
from treadle_core.errors import Refused
from treadle_core.loop.events import Resume, Stop


def test_a_loop_that_is_stopped_before_it_runs_never_does():
    loop = DrivenLoop(new_loop())

    loop.operator(Stop).admit()

    assert (loop.phase, loop.jobs) == ("stopped", 0)
    with pytest.raises(Refused, match="already ended"):
        loop.operator(Stop)


def test_a_running_ticks_limit_cannot_be_lowered_under_it():
    loop = start(max_cost=5).admit()

    with pytest.raises(Refused, match="keeps its limit"):
        loop.operator(Resume, max_cost=1)
