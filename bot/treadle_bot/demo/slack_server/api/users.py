"""auth.test and usergroups.users.list: who the bot is, and who is in a group."""

import hashlib
from collections.abc import Iterable

from treadle_bot.demo.slack_server.api.method import TIER_2, Arguments, Method
from treadle_bot.demo.slack_server.protocol import (
    BOT_ID,
    BOT_USER,
    TEAM_DOMAIN,
    TEAM_ID,
    Json,
    Refusal,
)
from treadle_bot.demo.slack_server.workspace import SlackWorkspace


class GroupMembers(Arguments):
    usergroup: str


class Users:
    def __init__(self, workspace: SlackWorkspace) -> None:
        self._workspace = workspace
        self._members: dict[str, list[str]] = {}

    def methods(self) -> list[Method]:
        return [
            Method("auth.test", self._identify),
            Method("usergroups.users.list", self._list, "usergroups:read", TIER_2),
        ]

    def put_group(self, handle: str, users: Iterable[str]) -> str:
        group = "S" + hashlib.sha256(handle.encode()).hexdigest()[:10].upper()
        self._members[group] = list(users)
        return group

    def _identify(self, _arguments: Json) -> Json:
        return {
            "url": f"{self._workspace.origin}/",
            "team": TEAM_DOMAIN,
            "team_id": TEAM_ID,
            "user": "treadle",
            "user_id": BOT_USER,
            "bot_id": BOT_ID,
            "is_enterprise_install": False,
        }

    def _list(self, arguments: Json) -> Json:
        members = self._members.get(GroupMembers.read(arguments).usergroup)
        if members is None:
            raise Refusal("no_such_subteam")
        return {"users": members}
