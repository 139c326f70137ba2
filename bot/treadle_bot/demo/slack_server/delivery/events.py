"""Which events the app is sent, and what they hold."""

import hashlib
from dataclasses import dataclass

from treadle_bot.demo.slack_server.delivery.dispatcher import Dispatcher
from treadle_bot.demo.slack_server.delivery.transport import Envelope
from treadle_bot.demo.slack_server.identity import APP_ID, BOT_USER, TEAM_ID, AppGrant
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import Json
from treadle_bot.demo.slack_server.workspace import Channel, SlackWorkspace


@dataclass(frozen=True)
class Events:
    workspace: SlackWorkspace
    app: AppGrant
    dispatcher: Dispatcher

    async def posted(self, message: SlackMessage, *, retry: int = 0) -> None:
        body = message.as_json(self.workspace.origin) | {"event_ts": message.ts}
        # Only this event has the subtype. A mention and the history show the files without it.
        shared = {"subtype": "file_share"} if message.files else {}
        await self._message(message.channel, shared | body, retry)
        await self._mention(message, body, retry)

    async def changed(self, old: SlackMessage, new: SlackMessage) -> None:
        bodies = {
            "message": self.workspace.describe(new),
            "previous_message": self.workspace.describe(old),
        }
        change = self._hidden("message_changed") | bodies
        await self._message(new.channel, change)
        await self._mention(new, change["message"] | {"event_ts": change["event_ts"]})

    async def deleted(self, old: SlackMessage) -> None:
        bodies = {"deleted_ts": old.ts, "previous_message": self.workspace.describe(old)}
        await self._message(old.channel, self._hidden("message_deleted") | bodies)

    async def home_opened(self, user: str) -> None:
        if "app_home_opened" not in self.app.events:
            return
        home = self.workspace.homes.get(user)
        event = {
            "type": "app_home_opened",
            "user": user,
            "channel": self.workspace.dm(user).id,
            "tab": "home",
            "event_ts": self.workspace.next_ts(),
            **({"view": home.as_json()} if home else {}),
        }
        await self._send(event)

    def _hidden(self, subtype: str) -> Json:
        """Its `ts` is that of the change, not of the message."""
        now = self.workspace.next_ts()
        return {"type": "message", "subtype": subtype, "hidden": True, "ts": now, "event_ts": now}

    async def _message(self, channel_id: str, body: Json, retry: int = 0) -> None:
        channel = self.workspace.channels[channel_id]
        if self._hears(channel, f"message.{channel.family}", f"{channel.family}:history"):
            await self._send(body | {"channel": channel.id, "channel_type": channel.kind}, retry)

    async def _mention(self, message: SlackMessage, body: Json, retry: int = 0) -> None:
        channel = self.workspace.channels[message.channel]
        mentioned = channel.kind != "im" and BOT_USER in message.pings
        if mentioned and self._hears(channel, "app_mention", "app_mentions:read"):
            await self._send(body | {"type": "app_mention", "channel": channel.id}, retry)

    def _hears(self, channel: Channel, event: str, scope: str) -> bool:
        return channel.bot_is_member and event in self.app.events and scope in self.app.scopes

    async def _send(self, event: Json, retry: int = 0) -> None:
        await self.dispatcher.deliver_event(Envelope("events_api", _callback(event), retry))


def _callback(event: Json) -> Json:
    digest = hashlib.sha256(f"{event['type']} {event['event_ts']}".encode()).hexdigest()
    bot = {"team_id": TEAM_ID, "user_id": BOT_USER, "is_bot": True, "is_enterprise_install": False}
    return {
        "type": "event_callback",
        "team_id": TEAM_ID,
        "api_app_id": APP_ID,
        "event": event,
        "event_id": "Ev" + digest[:10].upper(),
        "event_time": int(float(event["event_ts"])),
        "authorizations": [bot],
        "is_ext_shared_channel": False,
    }
