"""Finds out which agents this machine cannot run."""

import logging
import time
from collections.abc import Iterator

from treadle_core.config.settings import Settings
from treadle_core.engine.build_job_input import agent_for
from treadle_core.errors import Refused
from treadle_core.loop.spec import Spec

log = logging.getLogger(__name__)

_AGAIN_AFTER_S = 30


class AgentAvailability:
    def __init__(self) -> None:
        self._settings: Settings | None = None
        self._stale_at = 0.0
        self._lacks: dict[str, str] = {}

    def lacks(self, settings: Settings) -> dict[str, str]:
        """Why, by each one's name in lower case. A program can be installed at any time."""
        if settings is not self._settings or time.monotonic() > self._stale_at:
            found = dict(_missing(settings))
            newly_missing = found.keys() - self._lacks.keys()
            for name in sorted(newly_missing & settings.config.default_agents):
                log.error("This worker cannot run the agent %s: %s", name, found[name])
            self._settings, self._lacks = settings, found
            self._stale_at = time.monotonic() + _AGAIN_AFTER_S
        return self._lacks


def _missing(settings: Settings) -> Iterator[tuple[str, str]]:
    for name in settings.config.agent_names:
        try:
            agent_for(Spec(goal="", agent=name), settings)
        except Refused as refusal:
            yield name.lower(), str(refusal)
