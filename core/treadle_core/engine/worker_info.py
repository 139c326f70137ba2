"""What is known of one worker, where several machines share the database."""

from datetime import timedelta
from typing import NamedTuple

from pydantic import Field

from treadle_core.frozen import Frozen
from treadle_core.units import count, duration

_QUIET_S = 5


class WorkerProfile(Frozen):
    """What a worker says of itself."""

    slots: int
    version: str
    # For each repository that it has tried: why it cannot be reached, or None.
    reach: dict[str, str | None] = Field(default_factory=dict)
    # For each agent that it cannot run, in lower case: why.
    lacks: dict[str, str] = Field(default_factory=dict)

    def can_reach(self, repo: str | None) -> bool:
        return repo is None or self.reach.get(repo, "not tried yet") is None

    def can_run(self, *agents: str | None) -> bool:
        return not any(agent and agent.lower() in self.lacks for agent in agents)


class WorkerInfo(NamedTuple):
    name: str
    profile: WorkerProfile
    is_draining: bool
    silent_s: float
    has_expired: bool
    running: int

    @property
    def standing(self) -> str:
        if self.silent_s > _QUIET_S:
            return f"silent for {duration(timedelta(seconds=self.silent_s))}"
        doing = f"{count(self.running, 'job')} on {count(self.profile.slots, 'slot')}"
        return f"{'draining, ' * self.is_draining}{doing}, version {self.profile.version}"
