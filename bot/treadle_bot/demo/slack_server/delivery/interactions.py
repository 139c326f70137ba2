"""What a person does that the app must answer at once: commands, clicks, shortcuts and forms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import ConfigDict, Field

from treadle_bot.demo.slack_server.api.method import Arguments, require_scope
from treadle_bot.demo.slack_server.api.responses import Interaction, Responses
from treadle_bot.demo.slack_server.api.triggers import Triggers
from treadle_bot.demo.slack_server.content.blocks import Filled, parse_blocks
from treadle_bot.demo.slack_server.delivery import payloads
from treadle_bot.demo.slack_server.delivery.dispatcher import Dispatcher
from treadle_bot.demo.slack_server.delivery.transport import Ack, Envelope
from treadle_bot.demo.slack_server.identity import COMMAND, AppGrant
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import FormRefused, Json, Refusal
from treadle_bot.demo.slack_server.view import SlackView
from treadle_bot.demo.slack_server.workspace import SlackWorkspace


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
        place, exchange = self.workspace.entered_by(user, channel), Interaction(user, channel)
        url, trigger_id = self.responses.url_for(exchange), self.triggers.issue(user)
        payload = payloads.command(text, user, place, url, trigger_id)
        ack = await self.dispatcher.deliver(Envelope("slash_commands", payload))
        answer = ack.payload or {}
        if answer.get("response_type") == "in_channel":
            echo = f"{COMMAND} {text}".rstrip()
            self.workspace.put(self.workspace.draft(channel, user).changed(text=echo))
        if answer.get("text") or answer.get("blocks"):
            self.responses.answer(exchange, answer)
        return ack

    async def click(
        self, on: SlackMessage | SlackView, action_id: str, value: str | None, user: str
    ) -> Ack:
        if isinstance(on, SlackView):
            action = payloads.button_action(on.shape.blocks, action_id, value)
            return await self._send(user, payloads.view_click(on, action))
        action = payloads.button_action(parse_blocks(on.blocks), action_id, value)
        click = payloads.message_click(on, self.workspace.describe(on), action)
        return await self._send(
            user, click | self._place(Interaction(user, on.channel, clicked=on))
        )

    async def shortcut(self, callback_id: str, message: SlackMessage, user: str) -> Ack:
        if callback_id not in self.app.shortcuts:
            raise LookupError(f"There is no shortcut {callback_id!r} in {self.app.shortcuts}.")
        require_scope("commands", self.app.scopes)
        current = self.workspace.find(message.channel, message.ts)
        if current is None or current.is_tombstone:
            raise Refusal("message_not_found")
        shortcut = payloads.shortcut(callback_id, self.workspace.describe(current))
        return await self._send(user, shortcut | self._place(Interaction(user, message.channel)))

    async def submit(self, view: SlackView | None, entered: Mapping[str, str], user: str) -> Ack:
        if view is None or "submit" not in view.definition:
            raise LookupError(f"{user} has no modal to submit.")
        if problems := view.problems(entered):
            self._settle(view, user, problems)
            raise FormRefused(problems)
        ack = await self._send(user, payloads.submission(view, entered))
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

    def _place(self, exchange: Interaction) -> Json:
        channel = self.workspace.entered_by(exchange.user, exchange.channel)
        return payloads.in_channel(channel, self.responses.url_for(exchange))

    async def _send(self, user: str, payload: Json) -> Ack:
        common = payloads.interaction(user, self.triggers.issue(user))
        return await self.dispatcher.deliver(Envelope("interactive", common | payload))
