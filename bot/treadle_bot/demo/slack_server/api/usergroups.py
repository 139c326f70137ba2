"""usergroups.users.list."""

import hashlib
from collections.abc import Iterable

from treadle_bot.demo.slack_server.api.method import TIER_2, Arguments, Method
from treadle_bot.demo.slack_server.protocol import Json, Refusal


class GroupMembers(Arguments):
    usergroup: str


class UserGroups:
    def __init__(self) -> None:
        self._members: dict[str, list[str]] = {}

    def methods(self) -> list[Method]:
        return [Method("usergroups.users.list", self._list, "usergroups:read", TIER_2)]

    def put(self, handle: str, users: Iterable[str]) -> str:
        group = "S" + hashlib.sha256(handle.encode()).hexdigest()[:10].upper()
        self._members[group] = list(users)
        return group

    def _list(self, arguments: Json) -> Json:
        members = self._members.get(GroupMembers.read(arguments).usergroup)
        if members is None:
            raise Refusal("no_such_subteam")
        return {"users": members}
