import pytest

from tests.harness.random_loops import RandomLoops
from treadle_core.features.shipping.state import ShippingState
from treadle_core.forges.model import Feedback
from treadle_core.loop.events import Finished
from treadle_core.loop.evidence import Checkpoint
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import WentBack
from treadle_core.loop.state_machine import advance
from treadle_core.loop.states import GoBack, Running


@pytest.mark.parametrize(("tick", "kept"), [(1, ["comment"]), (2, ["ci", "comment"])])
def test_a_rewind_forgets_ci_only_with_the_code_that_failed_it(tick, kept):
    feedback = [Feedback(id=kind, kind=kind, title="") for kind in ("ci", "comment")]
    loop = RandomLoops(0).loop().having(ShippingState(shipped_after=2, feedback=feedback))
    code = Checkpoint(commit="c", tree="t")
    to = Snapshot(tick=tick, checkpoint=code, notes=loop.notes, check=None)
    going_back = loop.but(state=Running(job=GoBack(to=to)), will_pause=True)

    after = advance(going_back, Finished(job=0, outcome=WentBack(checkpoint=code)), loop.since)

    assert [item.kind for item in after[ShippingState].feedback] == kept
