"""Keeps a worker in the registry: it joins under its name, renews its lease, and leaves."""

import re
import secrets
import socket
import time
from importlib.metadata import version

from treadle_core.config.home import Home
from treadle_core.engine.worker_info import WorkerProfile
from treadle_core.errors import Refused
from treadle_core.files import write_whole
from treadle_core.jobs.lease import uptime
from . import job_queue
from .capabilities import AgentAvailability
from .engine import ClusterEngine
from .worker_registry import WorkerRegistry


def _name_of(home: Home) -> str:
    """It is kept, so that a worker which is restarted in time finds its loops again."""
    if not home.worker_name.exists():
        host = re.sub(r"[^a-z0-9-]", "", socket.gethostname().lower().partition(".")[0])[:24]
        write_whole(home.worker_name, f"{host or 'worker'}-{secrets.token_hex(3)}")
    return home.worker_name.read_text().strip()


class Heartbeat:
    def __init__(self, engine: ClusterEngine) -> None:
        self._engine = engine
        self._version = version("treadle")
        self.name = _name_of(engine.home)
        self.timing = engine.settings.last_good().config.workers
        self.is_draining = False
        self._agents = AgentAvailability()
        # On this machine's clock: until when its jobs may run, and since when it has been in touch.
        self.lease_until = 0.0
        self._in_touch_since = 0.0

    @property
    def can_judge_others(self) -> bool:
        """After an outage of the database, all have been silent and most are about to speak."""
        return uptime() < self.lease_until and uptime() - self._in_touch_since > self.timing.quiet_s

    def join(self) -> None:
        if (before := self._silence()) is not None and before < self.timing.lease.total_seconds():
            time.sleep(pause := 2 * self.timing.beat_s)
            if (after := self._silence()) is not None and after < before + pause * 0.75:
                raise Refused(
                    f"A worker called {self.name} is running elsewhere, so this home was copied. "
                    f"Delete {self._engine.home.worker_name}, and start again."
                )
        with self._engine.store.write() as store:
            WorkerRegistry(store).join(self.name, self._profile({}), self.timing.takeover)

    def beat(self, reach: dict[str, str | None]) -> dict[str, int]:
        """Returns the jobs that are this worker's, and that the new lease covers."""
        began, profile, span = uptime(), self._profile(reach), self.timing.takeover
        with self._engine.registry() as registry:
            must_drain = registry.renew(self.name, profile, span)
        if must_drain is None:
            with self._engine.store.write() as writer:
                WorkerRegistry(writer).join(self.name, profile, span)
        with self._engine.registry() as registry:
            if self.is_draining and not must_drain:
                registry.drain(self.name)
            running = registry.running_on(self.name)
        self.is_draining = self.is_draining or bool(must_drain)
        last_beat = self.lease_until - self.timing.lease.total_seconds()
        if uptime() - last_beat > self.timing.quiet_s:
            self._in_touch_since = uptime()
        self.lease_until = began + self.timing.lease.total_seconds()
        return running

    def leave(self) -> bool:
        """False while it still has a job."""
        with self._engine.store.write() as store:
            registry = WorkerRegistry(store)
            if registry.running_on(self.name):
                return False
            registry.remove(self.name, only_if_expired=False)
            job_queue.clear(store.connection, self.name)
        return True

    def _silence(self) -> float | None:
        return next((one.silent_s for one in self._engine.workers() if one.name == self.name), None)

    def _profile(self, reach: dict[str, str | None]) -> WorkerProfile:
        settings = self._engine.settings.last_good()
        slots, lacks = settings.config.limits.max_running, self._agents.lacks(settings)
        return WorkerProfile(slots=slots, version=self._version, reach=reach, lacks=lacks)
