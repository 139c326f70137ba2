"""Acts on one post that is meant for Treadle: as a command, or as a message to a loop."""

import asyncio
import re
from dataclasses import replace

from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.grammar import Command, parse_chat, split_verb
from treadle_bot.commands.in_thread import as_command, for_loop, needs_an_id
from treadle_bot.slack.web import TryLater, Web
from treadle_bot.views.buttons import resume_button
from treadle_bot.views.parts import Button, sentence
from treadle_bot.views.status import why_message_waits
from treadle_core.engine.engine import Engine
from treadle_core.engine.request import Attachment
from treadle_core.errors import Refused
from treadle_core.features.learning.operator_actions import state_rules
from treadle_core.loop.events import Control, Resume, Say
from treadle_core.loop.model import Loop
from treadle_core.text import one_line
from .message_context import download, quote_thread
from .replies import Asker, Replies
from .user_message import UserMessage

_MOST_CHOICES = 10
_REMEMBER = re.compile(r"(?is)remember\s*:\s*(.*)")


class Steering:
    def __init__(self, engine: Engine, web: Web, replies: Replies) -> None:
        self._engine = engine
        self._web = web
        self._replies = replies

    async def act_on(self, post: UserMessage, loops: list[Loop]) -> None:
        """`loops` are those whose cards are in its thread, oldest first."""
        async with self._replies.explaining(Asker(thread=post.thread), post.command_text):
            if not loops:
                return await self._first_command(post)
            newest_parent = [loop for loop in loops if loop.parent is None][-1:] or loops[-1:]
            meant = [loop for loop in loops if not loop.has_ended] or newest_parent
            if rule := _REMEMBER.match(post.text):
                return await self._remember(post, rule[1], meant)
            command = as_command(
                post.text, meant, self._engine.has_loop, mentions_bot=post.mentions_bot
            )
            if (
                command
                and command.verb.name in ("rules", "hosts")
                and (project := meant[0].spec.project)
            ):
                return await self._command(post, command, project.scope)
            if command and not needs_an_id(command, self._engine.has_loop):
                return await self._command(post, command)
            if len(meant) > 1:
                return self._ask_which(post, meant, is_a_command=command is not None)
            if command:
                return await self._command(post, for_loop(command, meant[0]))
            return await self._steer(post, meant[0])

    async def deliver(self, post: UserMessage, loop_id: str, *first: Control) -> None:
        """Store the post as a message to this loop, in one step with the events before it."""
        files = await asyncio.to_thread(self._engine.files.attach, loop_id, await self._files(post))
        if not (post.text or files):
            return
        say = Say(
            by=post.user, text=post.text, sent_at=post.sent_at, source=post.source, files=files
        )
        key = f"{post.source}>{loop_id}"
        loop = await asyncio.to_thread(lambda: self._engine.control(loop_id, *first, say, key=key))
        if remark := why_message_waits(loop):
            self._tell(post, remark)

    async def _steer(self, post: UserMessage, loop: Loop) -> None:
        if not loop.has_ended:
            try:
                return await self.deliver(post, loop.id)
            except Refused:
                loop = await asyncio.to_thread(self._engine.find, loop.id)
                if not loop.has_ended:
                    raise
        # It was written to a live loop, which must not be done without having read it.
        if loop.state.kind == "done" and post.sent_at < loop.since and not loop.budget.limit_hit:
            return await self.deliver(post, loop.id, Resume(by=post.user))
        offer = replace(resume_button(loop), reply=post.ts)
        text = f"Loop `{loop.id}` has ended. Resume it with that message?"
        return self._tell(post, text, offer)

    async def _remember(self, post: UserMessage, text: str, loops: list[Loop]) -> None:
        """A loop at work also gets it as a message. One at rest is not woken to spend on it."""
        if not text.strip():
            raise Refused("Remember what? Put the rule after `remember:`.")
        projects = {loop.spec.project.scope: loop for loop in loops if loop.spec.project}
        if len(projects) != 1:
            raise Refused(
                "A rule belongs to one project. Use `/loop rules add TEXT --project NAME`."
            )
        [(project, source)] = projects.items()
        [rule] = await asyncio.to_thread(
            state_rules, self._engine, project, [(text, None)], source.id
        )
        reply = f"That is now rule `{rule.id}`. `rules remove {rule.id}` takes it back."
        self._tell(post, reply)
        for loop in loops:
            if not loop.is_at_rest:
                await self.deliver(post, loop.id)

    async def _first_command(self, post: UserMessage) -> None:
        """A thread with no loop is never read again, so here the person must try again."""
        try:
            await self._command(post, parse_chat(post.command_text))
        except TryLater:
            raise Refused(
                "Slack would not hand over that message's files. Send it again."
            ) from None

    async def _command(self, post: UserMessage, command: Command, scope: str | None = None) -> None:
        call = CommandCall(self._engine, command, key=post.source, scope=scope)
        if command.verb.name == "start":
            quoted = post.thread and await quote_thread(
                self._web, post.channel, post.thread, before=post.ts
            )
            call = replace(call, quoted=quoted or "", attachments=await self._files(post))
        await self._replies.perform(Asker(thread=post.thread), call)

    def _ask_which(self, post: UserMessage, loops: list[Loop], *, is_a_command: bool) -> None:
        verb, rest = split_verb(post.text) if is_a_command else ("say", "")
        buttons = [
            Button(
                f"{loop.id}: {one_line(loop.spec.goal, 40)}",
                f"{verb} {loop.id} {rest}".strip(),
                reply=None if is_a_command else post.ts,
            )
            for loop in loops[-_MOST_CHOICES:]
        ]
        question = "Several loops are live in this thread. Which one is that for?"
        self._tell(post, question, *buttons)

    async def _files(self, post: UserMessage) -> tuple[Attachment, ...]:
        attachments, complaints = await download(self._web, post.files)
        if complaints:
            self._tell(post, " ".join(complaints))
        return attachments

    def _tell(self, post: UserMessage, text: str, *buttons: Button) -> None:
        self._replies.soon(Asker(thread=post.thread), sentence(text, *buttons))
