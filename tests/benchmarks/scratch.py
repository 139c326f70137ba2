"""An installation that is gone, with all its processes, when the measurement is over."""

import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from tests.harness.chat import FAST, open_chat
from tests.harness.postgres import Cluster
from tests.harness.world import World


@asynccontextmanager
async def installation(*, real_limits=False):
    """Yields a world and its local Slack. No server is running yet."""
    with tempfile.TemporaryDirectory(prefix="treadle-benchmark-") as folder:
        world = World(Path(folder).resolve())
        async with open_chat(world, speed=1 if real_limits else FAST) as chat:
            try:
                yield world, chat
            finally:
                await world.close()


@asynccontextmanager
async def shared_installation():
    """Yields a world and its Postgres, which syncs to disk as a real one does."""
    with (
        tempfile.TemporaryDirectory(prefix="treadle-benchmark-") as folder,
        Cluster(is_durable=True) as cluster,
    ):
        world = World(Path(folder).resolve(), cluster.create())
        try:
            yield world, cluster
        finally:
            await world.close()
