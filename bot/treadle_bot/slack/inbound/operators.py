"""Who may command Treadle: the users in `operators`, and the members of the groups there."""

import asyncio
import logging
import time
from collections.abc import Collection

from treadle_bot.slack.web import Declined, TryLater, Web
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
        if user in (*self._extra, *self._listed):
            return True
        if unknown := [group for group in self._groups if group not in self._members]:
            looks = [asyncio.create_task(self._look_up(group)) for group in unknown]
            await asyncio.wait(looks, timeout=_FIRST_LOOK_S)
        known = (self._members[group] for group in self._groups if group in self._members)
        return any(user in users and time.monotonic() - at < _TRUSTED_S for at, users in known)

    async def keep_fresh(self) -> None:
        while True:
            for group in self._groups:
                await self._look_up(group)
            await asyncio.sleep(_REFRESH_S / self._web.pacer.speed)

    @property
    def _listed(self) -> tuple[str, ...]:
        return self._settings.last_good().config.operators

    @property
    def _groups(self) -> list[str]:
        return [name for name in self._listed if name.startswith("S")]

    async def _look_up(self, group: str) -> None:
        try:
            users = (await self._web.call("usergroups.users.list", usergroup=group))["users"]
        except Declined as refusal:
            log.error("The group %s gives no operators: %s", group, refusal)
            users = []
        except TryLater as failure:
            log.warning("The group %s cannot be read now: %s", group, failure)
            return
        self._members[group] = (time.monotonic(), set(users))
