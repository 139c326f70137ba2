"""What a person can do in the workspace, from a test or from the page."""

from dataclasses import dataclass

from treadle_bot.local.slack.api.responses import Exchange, Responses
from treadle_bot.local.slack.content.markup import BROADCASTS, encode
from treadle_bot.local.slack.delivery import payloads
from treadle_bot.local.slack.delivery.courier import Courier
from treadle_bot.local.slack.delivery.transport import Ack, Envelope
from treadle_bot.local.slack.identity import BOT_USER, COMMAND, USER_NAMES, Installation
from treadle_bot.local.slack.message import Message
from treadle_bot.local.slack.protocol import Refusal
from treadle_bot.local.slack.workspace import Channel, Workspace


@dataclass(frozen=True)
class People:
    workspace: Workspace
    app: Installation
    courier: Courier
    responses: Responses

    async def command(self, text: str, user: str, channel: str, *, raw: bool = False) -> Ack:
        place, exchange = self._enter(channel, user), Exchange(user, channel)
        text = text if raw else self._encode(text, labelled=True)
        payload = payloads.command(text, user, place, self.responses.url_for(exchange))
        ack = await self.courier.deliver(Envelope("slash_commands", payload))
        answer = ack.payload or {}
        if answer.get("response_type") == "in_channel":
            self.workspace.put(
                self.workspace.draft(channel, user).changed(text=f"{COMMAND} {text}")
            )
        if answer.get("text") or answer.get("blocks"):
            self.responses.answer(exchange, answer)
        return ack

    async def say(
        self, text: str, user: str, channel: str, thread_ts: str | None, *, raw: bool = False
    ) -> Message:
        if self._enter(channel, user).archived:
            raise Refusal("is_archived")
        draft = self.workspace.draft(channel, user, thread_ts)
        text = text if raw else self._encode(text, labelled=False)
        message = self.workspace.put(draft.changed(text=text))
        await self.announce(message)
        return message

    async def announce(self, message: Message, *, retry: int = 0) -> None:
        channel = self.workspace.channels[message.channel]
        for kind in self._events(message, channel):
            payload = payloads.event(kind, message, channel)
            await self.courier.deliver_event(Envelope("events_api", payload, retry))

    async def click(self, message: Message, action_id: str, value: str | None, user: str) -> Ack:
        action = payloads.button_action(message, action_id, value)
        channel = self._enter(message.channel, user)
        url = self.responses.url_for(Exchange(user, channel.id, clicked=message))
        payload = payloads.click(message, action, user, channel, url)
        return await self.courier.deliver(Envelope("interactive", payload))

    def _enter(self, channel_id: str, user: str) -> Channel:
        channel = self.workspace.channels.get(channel_id)
        if channel is None or not channel.is_open_to(user):
            raise Refusal("channel_not_found")
        return channel

    def _events(self, message: Message, channel: Channel) -> list[str]:
        if not channel.bot_is_member:
            return []
        mentioned = channel.kind != "im" and BOT_USER in message.pings
        kinds = []
        if self._subscribed(f"message.{channel.family}", f"{channel.family}:history"):
            kinds.append("message")
        if mentioned and self._subscribed("app_mention", "app_mentions:read"):
            kinds.append("app_mention")
        return kinds

    def _subscribed(self, event: str, scope: str) -> bool:
        return event in self.app.events and scope in self.app.scopes

    def _encode(self, typed: str, *, labelled: bool) -> str:
        """Commands carry a user's name beside the id. Messages carry the id alone."""
        mentions = {f"@{name}": f"<!{name}>" for name in BROADCASTS}
        for user, name in USER_NAMES.items():
            mentions[f"@{name.lower()}"] = f"<@{user}|{name.lower()}>" if labelled else f"<@{user}>"
        for channel in self.workspace.channels.values():
            if channel.kind != "im":
                label = channel.name if channel.kind == "channel" else ""
                mentions[f"#{channel.name.lower()}"] = f"<#{channel.id}|{label}>"
        return encode(typed, mentions)
