"""Carries out what the person at the page does, as the operator."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from pydantic import Base64Bytes, Field

from treadle_bot.demo.slack_server.api.method import Arguments
from treadle_bot.demo.slack_server.content.blocks import Filled
from treadle_bot.demo.slack_server.delivery.events import UserActions
from treadle_bot.demo.slack_server.delivery.interactions import Interactions
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import COMMAND, OPERATOR, FormRefused, Json
from treadle_bot.demo.slack_server.view import SlackView
from treadle_bot.demo.slack_server.workspace import SlackWorkspace
from .feed import visible_messages

MAX_CHARACTERS = 40_000

PageAction: TypeAlias = Callable[[Json], Awaitable[None]]


class Problem(Exception):
    """A sentence for the person, on why nothing happened."""


class Typed(Arguments):
    channel: str
    thread: str | None = None
    text: str
    files: dict[Filled, Base64Bytes] = Field(default_factory=dict)


class MessageRef(Arguments):
    key: str
    """The `ts` of a message, or the id of a view."""


class Clicked(MessageRef):
    action_id: str
    value: str | None = None


class MessageEdit(MessageRef):
    text: str


class MenuChoice(MessageRef):
    callback_id: str


class Submitted(MessageRef):
    values: dict[str, str]


@dataclass(frozen=True)
class PageActions:
    workspace: SlackWorkspace
    user_actions: UserActions
    interactions: Interactions

    def by_route(self) -> dict[str, PageAction]:
        return {
            "send": self._send,
            "edit": self._edit,
            "delete": self._delete,
            "click": self._click,
            "shortcut": self._shortcut,
            "submit": self._submit,
            "dismiss": self._dismiss,
            "home": self._open_home,
        }

    async def _send(self, body: Json) -> None:
        typed = Typed.read(body)
        if typed.text.startswith("/") and not typed.text.startswith("//"):
            await self._command(typed)
        elif typed.text.strip() or typed.files:
            text = self._encode(typed.text)
            await self.user_actions.say(text, OPERATOR, typed.channel, typed.thread, typed.files)
        else:
            raise Problem("Write something first.")

    async def _command(self, typed: Typed) -> None:
        name, *rest = typed.text.split(maxsplit=1)
        if name != COMMAND:
            raise Problem(f"{name} is not a command. Try {COMMAND} help, or begin with a space.")
        if typed.thread:
            raise Problem(f"{COMMAND} does not work in threads. Run it in the channel.")
        if typed.files:
            raise Problem(f"{COMMAND} cannot carry files. Attach them to a message.")
        text = self._encode("".join(rest), labelled=True)
        await self.interactions.command(text, OPERATOR, typed.channel)

    async def _edit(self, body: Json) -> None:
        edited = MessageEdit.read(body)
        message = self._own_message(edited.key)
        if not edited.text.strip() and not message.files:
            raise Problem("Write something, or delete the message instead.")
        await self.user_actions.edit(message, self._encode(edited.text))

    async def _delete(self, body: Json) -> None:
        await self.user_actions.retract(self._own_message(MessageRef.read(body).key))

    async def _click(self, body: Json) -> None:
        clicked = Clicked.read(body)
        on = self._view(clicked.key) or self._message(clicked.key)
        try:
            await self.interactions.click(on, clicked.action_id, clicked.value, OPERATOR)
        except LookupError:
            raise Problem("That button is gone.") from None

    async def _shortcut(self, body: Json) -> None:
        chosen = MenuChoice.read(body)
        message = self._message(chosen.key)
        try:
            await self.interactions.shortcut(chosen.callback_id, message, OPERATOR)
        except LookupError:
            raise Problem("The app has no such shortcut.") from None

    async def _submit(self, body: Json) -> None:
        submitted = Submitted.read(body)
        try:
            # The feed carries what is wrong with each field.
            with suppress(FormRefused):
                await self.interactions.submit(
                    self._view(submitted.key), submitted.values, OPERATOR
                )
        except LookupError:
            raise Problem("That form is no longer open.") from None

    async def _dismiss(self, body: Json) -> None:
        self.workspace.close_modal(OPERATOR, MessageRef.read(body).key)

    async def _open_home(self, body: Json) -> None:
        await self.user_actions.events.home_opened(OPERATOR)

    def _encode(self, typed: str, *, labelled: bool = False) -> str:
        if len(typed) > MAX_CHARACTERS:
            raise Problem("That message is too long.")
        return self.user_actions.encode(typed.strip(), labelled=labelled)

    def _view(self, view_id: str) -> SlackView | None:
        views = (self.workspace.homes.get(OPERATOR), self.workspace.modals.get(OPERATOR))
        return next((view for view in views if view and view.id == view_id), None)

    def _message(self, ts: str) -> SlackMessage:
        message = visible_messages(self.workspace).get(ts)
        if message is None:
            raise Problem("That message is gone.")
        return message

    def _own_message(self, ts: str) -> SlackMessage:
        message = self._message(ts)
        if message.user != OPERATOR:
            raise Problem("You can change only your own messages.")
        return message
