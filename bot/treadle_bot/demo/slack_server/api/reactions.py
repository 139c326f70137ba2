"""reactions.add and reactions.remove."""

import re
from dataclasses import dataclass

from treadle_bot.demo.slack_server.api.method import TIER_2, TIER_3, Arguments, Method
from treadle_bot.demo.slack_server.content import emoji
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import Json, Refusal
from treadle_bot.demo.slack_server.workspace import SlackWorkspace


class Reaction(Arguments):
    channel: str
    timestamp: str
    name: str


@dataclass(frozen=True)
class Reactions:
    workspace: SlackWorkspace

    def methods(self) -> list[Method]:
        return [
            Method("reactions.add", self._add, "reactions:write", TIER_3),
            Method("reactions.remove", self._remove, "reactions:write", TIER_2),
        ]

    def _add(self, arguments: Json) -> Json:
        message, name = self._read(arguments)
        if name in message.reactions:
            raise Refusal("already_reacted")
        self.workspace.put(message.changed(reactions=[*message.reactions, name]))
        return {}

    def _remove(self, arguments: Json) -> Json:
        message, name = self._read(arguments)
        if name not in message.reactions:
            raise Refusal("no_reaction")
        self.workspace.put(message.changed(reactions=[n for n in message.reactions if n != name]))
        return {}

    def _read(self, arguments: Json) -> tuple[SlackMessage, str]:
        reaction = Reaction.read(arguments)
        self.workspace.writable_by_bot(reaction.channel)
        if not re.fullmatch(emoji.NAME, reaction.name):
            raise Refusal("invalid_name")
        message = self.workspace.find(reaction.channel, reaction.timestamp)
        if message is None:
            raise Refusal("message_not_found")
        return message, reaction.name
