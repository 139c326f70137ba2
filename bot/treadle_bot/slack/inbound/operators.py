"""Who may command Treadle: the users in `operators`, and the members of the groups there."""

import asyncio
import logging
import math
import time
from collections.abc import Collection
from contextlib import suppress

from treadle_bot.slack.web import SlackRejected, TryLater, Web
from treadle_core.config.settings import LiveSettings

log = logging.getLogger(__name__)

_REFRESH_S = 60
# Past this, a list that cannot be refreshed is no longer trusted.
_TRUSTED_S = 600
_FIRST_LOOK_S = 2


class Operators:
    def __init__(self, settings: LiveSettings, web: Web, extra: Collection[str]) -> None:
        self._settings = settings
        self._web = web
        self._extra = extra
        self._members: dict[str, tuple[float, set[str]]] = {}

    async def include(self, user: str) -> bool:
        """Raises `TryLater` if that depends on a group that cannot be read now."""
        if user in (*self._extra, *self._listed):
            return True
        if unknown := [group for group in self._groups if self._members_of(group) is None]:
            with suppress(TimeoutError):
                async with asyncio.timeout(_FIRST_LOOK_S):
                    await asyncio.gather(*map(self._look_up, unknown))
        known = [self._members_of(group) for group in self._groups]
        if any(members and user in members for members in known):
            return True
        if None in known:
            raise TryLater("A group in `operators` cannot be read")
        return False

    def _members_of(self, group: str) -> set[str] | None:
        read_at, members = self._members.get(group, (-math.inf, set()))
        return members if time.monotonic() - read_at < _TRUSTED_S else None

    async def keep_fresh(self) -> None:
        while True:
            for group in self._groups:
                await self._look_up(group)
            await asyncio.sleep(_REFRESH_S / self._web.limiter.speed)

    @property
    def _listed(self) -> tuple[str, ...]:
        return self._settings.last_good().config.operators

    @property
    def _groups(self) -> list[str]:
        return [name for name in self._listed if name.startswith("S")]

    async def _look_up(self, group: str) -> None:
        try:
            users = (await self._web.call("usergroups.users.list", usergroup=group))["users"]
        except SlackRejected as refusal:
            log.error("The group %s gives no operators: %s", group, refusal)
            users = []
        except TryLater as failure:
            log.warning("The group %s cannot be read now: %s", group, failure)
            return
        self._members[group] = (time.monotonic(), set(users))
