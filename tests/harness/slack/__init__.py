"""The local Slack as tests use it: they act as its people, look at it, and make it fail."""

import hashlib
from functools import partial

from tests.harness.slack.faults import Faults, FaultyRouter
from tests.harness.slack.seen import SeenMessage, SeenView
from tests.harness.slack.signed_http import SignedHttp
from treadle_bot.demo.slack_server.protocol import (
    BOT_USER,
    OPERATOR,
    OTHER_BOT,
    OUTSIDER,
    TEAM_ID,
    new_secret,
)
from treadle_bot.demo.slack_server.server import LocalSlack
from treadle_bot.demo.slack_server.workspace import GENERAL, Channel, channel_id


class DrivenSlack(LocalSlack):
    team_id, bot_user_id, general = TEAM_ID, BOT_USER, GENERAL
    operator, outsider = OPERATOR, OUTSIDER

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.bot_token, self.app_token = self.app.bot_token, self.app.app_token
        self.signing_secret = new_secret()
        self.faults = Faults()
        self.make_router = partial(FaultyRouter, self.faults)

    async def __aenter__(self):
        await super().__aenter__()
        self._transport, self.dispatcher.transport = self.dispatcher.transport, self
        return self

    async def send(self, envelope):
        is_dropped = self.faults.drops_events and envelope.type == "events_api"
        return None if is_dropped else await self._transport.send(envelope)

    # The workspace and the app

    def add_channel(self, name, private=False, bot_is_member=True, archived=False, shared=False):
        """Add a channel, or change the one of that name."""
        kind = "group" if private else "channel"
        channel = Channel(channel_id(name), name, kind, bot_is_member, archived, is_shared=shared)
        return self.workspace.put_channel(channel).id

    def add_group(self, handle, users):
        """Add a user group, or replace the members of the one with that handle."""
        group = "S" + hashlib.sha256(handle.encode()).hexdigest()[:10].upper()
        self.workspace.groups[group] = list(users)
        return group

    def dm(self, user):
        return self.workspace.dm(user).id

    async def connected(self):
        """Wait for a Socket Mode connection."""
        while not self.sockets.open_connections():
            await self.sockets.arrivals.after(self.sockets.arrivals.count)

    def deliver_over_http(self, url):
        self._transport = SignedHttp(url, self.signing_secret)

    @property
    def calls(self):
        return list(self.router.calls)

    # What people do

    async def command(self, text="", user=OPERATOR, channel=GENERAL, *, raw=False):
        """Run `/loop text`. Raises `NotAcknowledged`, or `Refusal` if the ack is malformed."""
        text = text if raw else self.user_actions.encode(text, labelled=True)
        return await self.interactions.command(text, user, channel)

    async def say(
        self, text, user=OPERATOR, channel=GENERAL, thread_ts=None, *, raw=False, **content
    ):
        """Post as a person, or `as_bot` as another app. It may have `files` or `attachments`."""
        text = text if raw else self.user_actions.encode(text)
        author = OTHER_BOT if content.pop("as_bot", False) else user
        files = content.pop("files", None) or {}
        said = await self.user_actions.say(text, author, channel, thread_ts, files, **content)
        return SeenMessage.of(said)

    async def redeliver(self, message):
        await self.user_actions.events.posted(message, retry=1)

    async def edit(self, message, text, *, raw=False):
        """Edit as its author."""
        text = text if raw else self.user_actions.encode(text)
        return SeenMessage.of(await self.user_actions.edit(message, text))

    async def retract(self, message):
        """Delete as its author or an admin, and tell the app. `delete` tells nobody."""
        await self.user_actions.retract(message)

    async def click(self, message, action_id, user=OPERATOR, *, value=None):
        """Click a button of this snapshot, however stale. `value` picks among equal ids."""
        return await self.interactions.click(message, action_id, value, user)

    async def shortcut(self, callback_id, message, user=OPERATOR):
        return await self.interactions.shortcut(callback_id, message, user)

    async def submit(self, values, user=OPERATOR, *, view=None):
        """Submit the user's modal, by block id. Raises `FormRefused` where the client would."""
        return await self.interactions.submit(view or self.modal(user), values, user)

    async def open_home(self, user=OPERATOR):
        await self.user_actions.events.home_opened(user)

    def delete(self, message):
        self.workspace.delete(message)

    # What people see

    def messages(self, channel=GENERAL):
        return [SeenMessage.of(m) for m in self.workspace.posted_in(channel) if not m.thread_ts]

    def thread(self, message):
        replies = self.workspace.replies(message.channel, message.thread_ts or message.ts)
        return [*map(SeenMessage.of, replies)]

    def ephemerals(self, user=OPERATOR):
        return [SeenMessage.of(m) for m in self.workspace.everything() if m.only_for == user]

    def modal(self, user=OPERATOR):
        return SeenView.of(self.workspace.modals.get(user))

    def home(self, user=OPERATOR):
        return SeenView.of(self.workspace.homes.get(user))
