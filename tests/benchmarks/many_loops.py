"""Many loops running at once under one `treadle serve`."""

import asyncio
import itertools

from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_core.engine.request import Request
from treadle_core.origin import Origin, act_for

CHANNELS = 10
_PATIENCE_S = 600

# Says something new every two seconds, for a tick of one to two minutes.
BUSY_AGENT = """
signal "$TREADLE_LOOP"
progress
for step in $(seq $((30 + RANDOM % 30))); do
    if [ -e "$TRACES/finish-$TREADLE_LOOP" ]; then fix; exit; fi
    echo "Step $step of tick $TICK"
    sleep 2
done
"""


class Fleet:
    """The agent's script must `signal "$TREADLE_LOOP"` once it is under way."""

    def __init__(self, chat, agent):
        self._chat = chat
        self._world = chat.world
        self._world.project()
        self._world.agent(agent)
        self._world.configure(limits={"max_running": 1_000})
        names = (f"team-{number}" for number in range(CHANNELS))
        self._channels = itertools.cycle([chat.slack.add_channel(name) for name in names])

    async def add(self, count):
        """Start loops, and wait until each has a running agent and a card."""
        # In a thread, or the local Slack would stand still and then see its calls in a burst.
        loops = [await asyncio.to_thread(self._start) for _ in range(count)]
        for loop in loops:
            await until(lambda loop=loop: self._is_up(loop), within=_PATIENCE_S, every=0.1)
        return loops

    def assert_running(self, count):
        running = sum(loop.state.kind == "running" for loop in self._world.engine.live())
        assert running >= count, f"Only {running} of {count} loops were still running."

    def _start(self):
        slack = self._chat.slack
        act_for(Origin(user=slack.operator, team=slack.team_id, channel=next(self._channels)))
        return self._world.engine.start(Request(goal="fix the app", check=CHECK))

    def _is_up(self, loop):
        card = self._world.engine.store.outbox.card(loop.id)
        return card.message and (self._world.traces / loop.id).exists()
