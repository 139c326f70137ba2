"""auth.test and usergroups.users.list: who the bot is, and who is in a group."""

from dataclasses import dataclass

from treadle_bot.demo.slack_server.protocol import (
    BOT_ID,
    BOT_USER,
    TEAM_DOMAIN,
    TEAM_ID,
    Json,
    Refusal,
)
from treadle_bot.demo.slack_server.workspace import SlackWorkspace
from .method import TIER_2, Arguments, Method


class GroupMembers(Arguments):
    usergroup: str


@dataclass(frozen=True)
class Users:
    workspace: SlackWorkspace

    def methods(self) -> list[Method]:
        return [
            Method("auth.test", self._identify),
            Method("usergroups.users.list", self._list, "usergroups:read", TIER_2),
        ]

    def _identify(self, _arguments: Json) -> Json:
        return {
            "url": f"{self.workspace.origin}/",
            "team": TEAM_DOMAIN,
            "team_id": TEAM_ID,
            "user": "treadle",
            "user_id": BOT_USER,
            "bot_id": BOT_ID,
            "is_enterprise_install": False,
        }

    def _list(self, arguments: Json) -> Json:
        members = self.workspace.groups.get(GroupMembers.read(arguments).usergroup)
        if members is None:
            raise Refusal("no_such_subteam")
        return {"users": members}
