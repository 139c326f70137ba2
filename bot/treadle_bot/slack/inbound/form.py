"""The form that starts a loop, for a bare `/loop` and for the message shortcut."""

import asyncio
from contextlib import suppress

from slack_bolt.async_app import AsyncAck

from treadle_bot.commands import loop_files
from treadle_bot.commands.actions import request_of
from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.grammar import Command
from treadle_bot.commands.options import LOOP_OPTIONS, read_options
from treadle_bot.commands.parse_chat_options import command_in
from treadle_bot.commands.verbs import VERBS
from treadle_bot.slack.web import Json, SlackRejected, TryLater, Web
from treadle_bot.views.parts import sentence
from treadle_core.engine.engine import Engine
from treadle_core.engine.request import Attachment
from treadle_core.errors import Refused
from treadle_core.frozen import Frozen
from treadle_core.origin import act_for, current_origin
from treadle_core.text import head
from treadle_core.units import usd
from .form_fields import (
    MOST_MONEY,
    MOST_TICKS,
    complaint,
    field,
    open_form,
    plain,
    select,
    text_input,
    typed_in,
)
from .message_context import download, quote, quote_all, read_thread
from .replies import Asker, Replies
from .user_message import files_of

FORM, SHORTCUT = "start_form", "start_loop"
_MAX_METADATA = 3_000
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
    has_files: bool = False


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
            context = context.but(has_files=bool(files_of(message)))
        while len(context.model_dump_json()) > _MAX_METADATA:
            context = context.but(excerpt=head(context.excerpt, len(context.excerpt) * 3 // 4))
        await open_form(self._web, body, self._view(context))

    async def submit(self, ack: AsyncAck, view: Json) -> None:
        context = FormContext.model_validate_json(view["private_metadata"])
        act_for(
            current_origin().but(**context.model_dump(include={"channel", "thread", "message"}))
        )
        typed = typed_in(view)
        with suppress(TimeoutError):
            judging = asyncio.to_thread(self._errors, typed)
            if errors := await asyncio.wait_for(judging, _JUDGE_WITHIN_S):
                await ack(response_action="errors", errors=errors)
                return
        await ack()
        asker = Asker(context.response_url, context.answer_in)
        async with self._replies.explaining(asker):
            command, quoted = _command(typed), await self._quoted(context)
            files = await self._files(context, asker) if context.has_files else ()
            key = f"form:{view['id']}"
            call = CommandCall(self._engine, command, key=key, quoted=quoted, attachments=files)
            await self._replies.perform(asker, call)

    def _errors(self, typed: dict[str, str]) -> dict[str, str]:
        """A refusal names one fault, so the form is judged again without that field's value."""
        try:
            self._engine.plan(request_of(CommandCall(self._engine, _command(typed))))
        except Refused as refusal:
            at_fault = next((name for name in typed if name == refusal.about), "goal")
            rest = _without(at_fault, typed)
            return ({} if rest == typed else self._errors(rest)) | {at_fault: complaint(refusal)}
        return {}

    async def _quoted(self, context: FormContext) -> str:
        if context.thread is None:
            return ""
        with suppress(TryLater):
            await self._web.join(context.channel)
        thread = await read_thread(self._web, context.channel, context.thread)
        return quote_all(thread) or context.excerpt

    async def _files(self, context: FormContext, asker: Asker) -> tuple[Attachment, ...]:
        assert context.message
        files: tuple[Attachment, ...] = ()
        complaints = ["That message's files were left out, because Treadle cannot read it."]
        with suppress(SlackRejected, TryLater):
            since = float(context.message) - 1
            async for message in self._web.messages(context.channel, context.thread, since):
                if message["ts"] == context.message:
                    files, complaints = await download(self._web, files_of(message))
                    break
        if complaints:
            self._replies.soon(asker, sentence(" ".join(complaints)))
        return files

    def _view(self, context: FormContext) -> Json:
        config = self._engine.settings.last_good().config
        usual = [
            name
            for name, project in config.projects.items()
            if context.channel in project.channels or len(config.projects) == 1
        ]
        quoted = " The thread goes to the agent as quoted material." if context.thread else ""
        fields = [
            field(
                "goal",
                "Goal",
                text_input(multiline=True),
                f"What should be true at the end?{quoted}",
            ),
            field(
                "check",
                "Check",
                text_input(),
                "A command that passes once the goal is met. Leave it empty for the project's.",
            ),
            field("project", "Project", select([*config.projects, "none"], usual)),
            field("max_ticks", MOST_TICKS, text_input(placeholder=str(config.defaults.max_ticks))),
            field("max_cost", MOST_MONEY, text_input(placeholder=usd(config.defaults.max_cost))),
            field("review", "Review by other agents", select(["none", "light", "full"], [])),
            field(
                "file",
                "A saved recipe (loop file)",
                select([*loop_files.available(self._engine.home)], []),
            ),
            field(
                "set",
                "Values that the recipe asks for",
                text_input(multiline=True),
                "One name=value on each line.",
            ),
        ]
        return {
            "type": "modal",
            "callback_id": FORM,
            "private_metadata": context.model_dump_json(),
            "title": plain("Start a loop"),
            "submit": plain("Start"),
            "blocks": fields,
        }


def _command(typed: dict[str, str]) -> Command:
    given = []
    for option in (option for option in LOOP_OPTIONS if typed.get(option.key)):
        text = typed[option.key]
        if option.takes_a_command:
            text = command_in(text)
        given += [(option, line) for line in text.split("\n") if line.strip()]
    return Command(VERBS["start"], typed["goal"], read_options(given))


def _without(name: str, typed: dict[str, str]) -> dict[str, str]:
    """Unchanged for a fault that involves the loop file, on which every other field may depend."""
    if typed["file"] and name in ("goal", "file", "set"):
        return typed
    return typed | {name: "any goal" if name == "goal" else ""}
