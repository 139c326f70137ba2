"""What a person does that the app must answer at once: commands, clicks, shortcuts and forms."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal
from xml.sax.saxutils import escape

from pydantic import ConfigDict, Field

from treadle_bot.demo.slack_server.api.method import Arguments, require_scope
from treadle_bot.demo.slack_server.api.responses import Interaction, Responses
from treadle_bot.demo.slack_server.api.views import Triggers
from treadle_bot.demo.slack_server.content.blocks import (
    BlockShape,
    ButtonElement,
    Filled,
    buttons_of,
    parse_blocks,
)
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import (
    APP_ID,
    COMMAND,
    TEAM_DOMAIN,
    TEAM_ID,
    AppGrant,
    FormRefused,
    Json,
    Refusal,
    user_name,
)
from treadle_bot.demo.slack_server.view import SlackView
from treadle_bot.demo.slack_server.workspace import Channel, SlackWorkspace
from .dispatcher import Ack, Dispatcher, Envelope


class FormResult(Arguments):
    """The ack of a submission. An empty one closes the modal."""

    model_config = ConfigDict(extra="forbid")

    response_action: Literal["errors", "clear"] = "clear"
    errors: dict[str, Filled] = Field(default_factory=dict)

    def errors_for(self, view: SlackView) -> dict[str, str]:
        refuses = self.response_action == "errors"
        if refuses != bool(self.errors) or self.errors.keys() - view.inputs.keys():
            raise Refusal("invalid_response_action", errors=self.errors, inputs=list(view.inputs))
        return self.errors


@dataclass(frozen=True)
class Interactions:
    workspace: SlackWorkspace
    app: AppGrant
    dispatcher: Dispatcher
    responses: Responses
    triggers: Triggers

    async def command(self, text: str, user: str, channel: str) -> Ack:
        place, interaction = self.workspace.entered_by(user, channel), Interaction(user, channel)
        url, trigger_id = self.responses.url_for(interaction), self.triggers.issue(user)
        payload = _command_payload(text, user, place, url, trigger_id)
        ack = await self.dispatcher.deliver(Envelope("slash_commands", payload))
        answer = ack.payload or {}
        if answer.get("response_type") == "in_channel":
            echo = f"{COMMAND} {text}".rstrip()
            self.workspace.put(self.workspace.draft(channel, user).changed(text=echo))
        if answer.get("text") or answer.get("blocks"):
            self.responses.answer(interaction, answer)
        return ack

    async def click(
        self, on: SlackMessage | SlackView, action_id: str, value: str | None, user: str
    ) -> Ack:
        if isinstance(on, SlackView):
            action = _button_action(on.shape.blocks, action_id, value)
            return await self._send(user, _view_click(on, action))
        action = _button_action(parse_blocks(on.blocks), action_id, value)
        click = _message_click(on, self.workspace.describe(on), action)
        place = self._place(Interaction(user, on.channel, clicked=on))
        return await self._send(user, click | place)

    async def shortcut(self, callback_id: str, message: SlackMessage, user: str) -> Ack:
        if callback_id not in self.app.shortcuts:
            raise LookupError(f"There is no shortcut {callback_id!r} in {self.app.shortcuts}.")
        require_scope("commands", self.app.scopes)
        current = self.workspace.existing(message.channel, message.ts)
        shortcut = {
            "type": "message_action",
            "callback_id": callback_id,
            "action_ts": f"{time.time():.6f}",
            "message_ts": current.ts,
            "message": self.workspace.describe(current),
        }
        return await self._send(user, shortcut | self._place(Interaction(user, message.channel)))

    async def submit(self, view: SlackView | None, entered: Mapping[str, str], user: str) -> Ack:
        if view is None or "submit" not in view.definition:
            raise LookupError(f"{user} has no modal to submit.")
        if problems := view.problems(entered):
            self._settle(view, user, problems)
            raise FormRefused(problems)
        submission = {"type": "view_submission", "view": view.as_json(entered), "response_urls": []}
        ack = await self._send(user, submission)
        self._settle(view, user, FormResult.read(ack.payload or {}).errors_for(view))
        return ack

    def _settle(self, view: SlackView, user: str, errors: dict[str, str]) -> None:
        """Only on the screen of the one who submitted, and only if the modal is still there."""
        shown = self.workspace.modals.get(user)
        if shown is None or shown.id != view.id:
            return
        if errors:
            self.workspace.show(replace(shown, errors=errors))
        else:
            self.workspace.close_modal(user, view.id)

    def _place(self, interaction: Interaction) -> Json:
        channel = self.workspace.entered_by(interaction.user, interaction.channel)
        place = {"id": channel.id, "name": _channel_name(channel)}
        return {"channel": place, "response_url": self.responses.url_for(interaction)}

    async def _send(self, user: str, payload: Json) -> Ack:
        common = {
            "user": {"id": user, "username": user_name(user), "team_id": TEAM_ID},
            "team": {"id": TEAM_ID, "domain": TEAM_DOMAIN},
            "api_app_id": APP_ID,
            "is_enterprise_install": False,
            "trigger_id": self.triggers.issue(user),
        }
        return await self.dispatcher.deliver(Envelope("interactive", common | payload))


def _command_payload(
    text: str, user: str, channel: Channel, response_url: str, trigger_id: str
) -> Json:
    return {
        "command": COMMAND,
        "text": text,
        "user_id": user,
        "user_name": user_name(user),
        "channel_id": channel.id,
        "channel_name": _channel_name(channel),
        "team_id": TEAM_ID,
        "team_domain": TEAM_DOMAIN,
        "api_app_id": APP_ID,
        "is_enterprise_install": "false",
        "response_url": response_url,
        "trigger_id": trigger_id,
    }


def _message_click(message: SlackMessage, described: Json, action: Json) -> Json:
    container = {
        "type": "message",
        "message_ts": message.ts,
        "channel_id": message.channel,
        "is_ephemeral": message.only_for is not None,
        **({"thread_ts": message.thread_ts} if message.thread_ts else {}),
    }
    return {
        "type": "block_actions",
        "container": container,
        "actions": [action],
        # Slack does not keep ephemeral messages, so it cannot send one back.
        **({} if message.only_for else {"message": described}),
    }


def _view_click(view: SlackView, action: Json) -> Json:
    return {
        "type": "block_actions",
        "container": {"type": "view", "view_id": view.id},
        "view": view.as_json(),
        "actions": [action],
    }


def _button_action(blocks: Sequence[BlockShape], action_id: str, value: str | None) -> Json:
    for index, block in enumerate(blocks):
        for button in buttons_of(block):
            if button.action_id == action_id and value in (None, button.value):
                return _action(button, block.block_id or f"auto{index}")
    raise LookupError(f"There is no button {action_id!r}.")


def _action(button: ButtonElement, block_id: str) -> Json:
    return {
        **button.model_dump(include={"type", "action_id", "value", "style"}, exclude_none=True),
        "block_id": block_id,
        "text": {"type": "plain_text", "text": escape(button.text.text)},
        "action_ts": f"{time.time():.6f}",
    }


def _channel_name(channel: Channel) -> str:
    return {"channel": channel.name, "group": "privategroup", "im": "directmessage"}[channel.kind]
