"""What a person does that the app must answer at once: commands, clicks, shortcuts and forms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import ConfigDict, Field

from treadle_bot.local.slack.api.method import Arguments, require_scope
from treadle_bot.local.slack.api.responses import Exchange, Responses
from treadle_bot.local.slack.api.triggers import Triggers
from treadle_bot.local.slack.content.blocks import Filled, parse_blocks
from treadle_bot.local.slack.delivery import payloads
from treadle_bot.local.slack.delivery.courier import Courier
from treadle_bot.local.slack.delivery.transport import Ack, Envelope
from treadle_bot.local.slack.identity import COMMAND, Installation
from treadle_bot.local.slack.message import Message
from treadle_bot.local.slack.protocol import FormRefused, Json, Refusal
from treadle_bot.local.slack.view import View
from treadle_bot.local.slack.workspace import Workspace


class Verdict(Arguments):
    """The ack of a submission. An empty one closes the modal."""

    model_config = ConfigDict(extra="forbid")

    response_action: Literal["errors", "clear"] = "clear"
    errors: dict[str, Filled] = Field(default_factory=dict)

    def errors_for(self, view: View) -> dict[str, str]:
        refuses = self.response_action == "errors"
        if refuses != bool(self.errors) or self.errors.keys() - view.inputs.keys():
            raise Refusal("invalid_response_action", errors=self.errors, inputs=list(view.inputs))
        return self.errors


@dataclass(frozen=True)
class Interactions:
    workspace: Workspace
    app: Installation
    courier: Courier
    responses: Responses
    triggers: Triggers

    async def command(self, text: str, user: str, channel: str) -> Ack:
        place, exchange = self.workspace.entered_by(user, channel), Exchange(user, channel)
        url, trigger_id = self.responses.url_for(exchange), self.triggers.issue(user)
        payload = payloads.command(text, user, place, url, trigger_id)
        ack = await self.courier.deliver(Envelope("slash_commands", payload))
        answer = ack.payload or {}
        if answer.get("response_type") == "in_channel":
            echo = f"{COMMAND} {text}".rstrip()
            self.workspace.put(self.workspace.draft(channel, user).changed(text=echo))
        if answer.get("text") or answer.get("blocks"):
            self.responses.answer(exchange, answer)
        return ack

    async def click(self, on: Message | View, action_id: str, value: str | None, user: str) -> Ack:
        if isinstance(on, View):
            action = payloads.button_action(on.shape.blocks, action_id, value)
            return await self._send(user, payloads.view_click(on, action))
        action = payloads.button_action(parse_blocks(on.blocks), action_id, value)
        click = payloads.message_click(on, self.workspace.describe(on), action)
        return await self._send(user, click | self._place(Exchange(user, on.channel, clicked=on)))

    async def shortcut(self, callback_id: str, message: Message, user: str) -> Ack:
        if callback_id not in self.app.shortcuts:
            raise LookupError(f"There is no shortcut {callback_id!r} in {self.app.shortcuts}.")
        require_scope("commands", self.app.scopes)
        current = self.workspace.find(message.channel, message.ts)
        if current is None or current.is_tombstone:
            raise Refusal("message_not_found")
        shortcut = payloads.shortcut(callback_id, self.workspace.describe(current))
        return await self._send(user, shortcut | self._place(Exchange(user, message.channel)))

    async def submit(self, view: View | None, entered: Mapping[str, str], user: str) -> Ack:
        if view is None or "submit" not in view.definition:
            raise LookupError(f"{user} has no modal to submit.")
        if problems := view.problems(entered):
            self._settle(view, user, problems)
            raise FormRefused(problems)
        ack = await self._send(user, payloads.submission(view, entered))
        self._settle(view, user, Verdict.read(ack.payload or {}).errors_for(view))
        return ack

    def _settle(self, view: View, user: str, errors: dict[str, str]) -> None:
        """Only on the screen of the one who submitted, and only if the modal is still there."""
        shown = self.workspace.modals.get(user)
        if shown is None or shown.id != view.id:
            return
        if errors:
            self.workspace.show(replace(shown, errors=errors))
        else:
            self.workspace.close_modal(user, view.id)

    def _place(self, exchange: Exchange) -> Json:
        channel = self.workspace.entered_by(exchange.user, exchange.channel)
        return payloads.in_channel(channel, self.responses.url_for(exchange))

    async def _send(self, user: str, payload: Json) -> Ack:
        common = payloads.interaction(user, self.triggers.issue(user))
        return await self.courier.deliver(Envelope("interactive", common | payload))
