"""The form that starts a loop, for a bare `/loop` and for the message shortcut."""

import asyncio
import re
from contextlib import suppress

from slack_bolt.async_app import AsyncAck

from treadle_bot.commands import loop_files
from treadle_bot.commands.actions import request_of
from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.grammar import Command
from treadle_bot.commands.options import LOOP_OPTIONS, read_options
from treadle_bot.commands.parse_chat_options import unquoted
from treadle_bot.commands.verbs import VERBS
from treadle_bot.slack.web import Json, SlackRejected, TryLater, Web
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.frozen import Frozen
from treadle_core.origin import act_for, current_origin
from treadle_core.text import as_in_a_shell, head
from treadle_core.units import usd
from .message_context import quote, quote_thread
from .replies import Asker, Replies

FORM, SHORTCUT = "start_form", "start_loop"
_MAX_METADATA = 3_000
_MAX_CHOICES = 100
# Slack waits three seconds for an answer, and judging may have to ask a remote.
_JUDGE_WITHIN_S = 2


class FormContext(Frozen):
    """Where the form was opened, which Slack does not say when it is submitted."""

    channel: str
    thread: str | None = None
    message: str | None = None
    response_url: str
    # Not always `thread`: Slack shows no private reply under a message that has no replies yet.
    answer_in: str | None = None
    # For a channel that Treadle cannot read.
    excerpt: str = ""


class StartForm:
    def __init__(self, engine: Engine, web: Web, replies: Replies) -> None:
        self._engine = engine
        self._web = web
        self._replies = replies

    async def open(self, body: Json) -> None:
        channel = current_origin().channel
        assert channel
        context = FormContext(
            channel=channel, response_url=body["response_url"], answer_in=Asker.of(body).thread
        )
        if message := body.get("message"):
            thread = message.get("thread_ts") or message["ts"]
            context = context.but(thread=thread, message=message["ts"], excerpt=quote(message))
        while len(context.model_dump_json()) > _MAX_METADATA:
            context = context.but(excerpt=head(context.excerpt, len(context.excerpt) * 3 // 4))
        try:
            await self._web.call(
                "views.open", trigger_id=body["trigger_id"], view=self._view(context)
            )
        except (SlackRejected, TryLater):
            raise Refused(
                "Slack would not open the form. Try again, or type `/loop help`."
            ) from None

    async def submit(self, ack: AsyncAck, view: Json) -> None:
        context = FormContext.model_validate_json(view["private_metadata"])
        act_for(
            current_origin().but(**context.model_dump(include={"channel", "thread", "message"}))
        )
        typed = {name: _value(inputs["value"]) for name, inputs in view["state"]["values"].items()}
        with suppress(TimeoutError):
            judging = asyncio.to_thread(self._errors, typed)
            if errors := await asyncio.wait_for(judging, _JUDGE_WITHIN_S):
                await ack(response_action="errors", errors=errors)
                return
        await ack()
        asker = Asker(context.response_url, context.answer_in)
        async with self._replies.explaining(asker):
            command, quoted = _command(typed), await self._quoted(context)
            call = CommandCall(self._engine, command, key=f"form:{view['id']}", quoted=quoted)
            await self._replies.perform(asker, call)

    def _errors(self, typed: dict[str, str]) -> dict[str, str]:
        """A refusal names one fault, so the form is judged again without that field's value."""
        try:
            self._engine.plan(request_of(CommandCall(self._engine, _command(typed))))
        except Refused as refusal:
            field = next((name for name in typed if name == refusal.about), "goal")
            message = re.sub(r"^--[\w-]+ (?=needs)", "This ", str(refusal))
            rest = _without(field, typed)
            return ({} if rest == typed else self._errors(rest)) | {field: head(message, 1_000)}
        return {}

    async def _quoted(self, context: FormContext) -> str:
        if context.thread is None:
            return ""
        with suppress(TryLater):
            await self._web.join(context.channel)
        return await quote_thread(self._web, context.channel, context.thread) or context.excerpt

    def _view(self, context: FormContext) -> Json:
        config = self._engine.settings.last_good().config
        usual = [
            name
            for name, project in config.projects.items()
            if context.channel in project.channels or len(config.projects) == 1
        ]
        quoted = " The thread goes to the agent as quoted material." if context.thread else ""
        fields = [
            _field(
                "goal",
                "Goal",
                _text(multiline=True),
                f"What should be true at the end? Needed unless you pick a loop file.{quoted}",
            ),
            _field(
                "check",
                "Check",
                _text(),
                "A command that passes once the goal is met. Leave it empty for the project's.",
            ),
            _field("project", "Project", _select([*config.projects, "none"], usual)),
            _field("max_ticks", "Most ticks", _text(placeholder=str(config.defaults.max_ticks))),
            _field("max_cost", "Most spend", _text(placeholder=usd(config.defaults.max_cost))),
            _field("review", "Review", _select(["none", "light", "full"], [])),
            _field("file", "Loop file", _select([*loop_files.available(self._engine.home)], [])),
            _field(
                "set", "Its placeholders", _text(multiline=True), "One name=value on each line."
            ),
        ]
        return {
            "type": "modal",
            "callback_id": FORM,
            "private_metadata": context.model_dump_json(),
            "title": _plain("Start a loop"),
            "submit": _plain("Start"),
            "blocks": fields,
        }


def _command(typed: dict[str, str]) -> Command:
    given = []
    for option in (option for option in LOOP_OPTIONS if typed.get(option.key)):
        text = typed[option.key]
        if option.takes_a_command:
            text = unquoted(as_in_a_shell(text)) or as_in_a_shell(text)
        given += [(option, line) for line in text.split("\n") if line.strip()]
    return Command(VERBS["start"], typed["goal"], read_options(given))


def _without(field: str, typed: dict[str, str]) -> dict[str, str]:
    """Unchanged for a fault that involves the loop file, on which every other field may depend."""
    if typed["file"] and field in ("goal", "file", "set"):
        return typed
    return typed | {field: "any goal" if field == "goal" else ""}


def _value(state: Json) -> str:
    return str(state.get("value") or (state.get("selected_option") or {}).get("value", "")).strip()


def _field(name: str, label: str, element: Json, hint: str | None = None) -> Json:
    return {
        "type": "input",
        "block_id": name,
        "label": _plain(label),
        "element": {**element, "action_id": "value"},
        # A loop file can stand in for the goal, so what is missing is judged on submission.
        "optional": True,
        **({"hint": _plain(hint)} if hint else {}),
    }


def _text(*, multiline: bool = False, placeholder: str | None = None) -> Json:
    hint = {"placeholder": _plain(placeholder)} if placeholder else {}
    return {"type": "plain_text_input", "multiline": multiline, **hint}


def _select(names: list[str], chosen: list[str]) -> Json:
    listed = [name for name in dict.fromkeys([*chosen, *names]) if len(name) <= 75][:_MAX_CHOICES]
    options = [{"text": _plain(name), "value": name} for name in listed]
    initial = {"initial_option": options[0]} if listed[0] in chosen else {}
    return {"type": "static_select", "options": options, **initial}


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text, "emoji": False}
