"""Decides what a post for Treadle is: a command, a question, or a message to a loop."""

import asyncio
from dataclasses import replace

from treadle_bot.commands import phrases
from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.grammar import Command
from treadle_bot.commands.in_thread import as_command, for_loop, needs_an_id
from treadle_bot.commands.plain_words import REMEMBER, as_a_question, understood
from treadle_bot.slack.web import TryLater, Web
from treadle_bot.views.buttons import decisions
from treadle_bot.views.learning import without_room
from treadle_bot.views.parts import View, marked_up, sentence
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.features.assistant.state import AssistantState, AwaitingAgreement, is_a_question
from treadle_core.features.learning.operator_actions import state_rules
from treadle_core.features.learning.service import crowded_out
from treadle_core.features.learning.store import Lessons
from treadle_core.loop.events import Resume
from treadle_core.loop.mailbox import check_length
from treadle_core.loop.model import Loop
from treadle_core.origin import act_for, current_origin
from . import hints
from .delivery import Delivery
from .late_replies import LateReplies
from .message_context import said_in
from .replies import Asker, Replies
from .starting import Starting
from .user_message import UserMessage

_LONGEST_ANSWER = 500
_BARE_MENTION = "Have a look at this, and say what you make of it."


class Steering:
    def __init__(self, engine: Engine, web: Web, replies: Replies, late: LateReplies) -> None:
        self._engine = engine
        self._replies = replies
        self._late = late
        self._delivery = Delivery(engine, web, replies)
        self._starting = Starting(engine, web, replies)

    async def act_on(self, post: UserMessage, loops: list[Loop]) -> None:
        """`loops` are those whose cards are in its thread, oldest first."""
        async with self._replies.explaining(Asker(thread=post.thread), post.ts):
            if not loops:
                return await self._first_command(post)
            meant = _meant(loops)
            if rule := REMEMBER.match(post.text):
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
            if command and command.verb.name == "halt":
                return self._replies.tell(post, hints.before_a_halt(meant))
            plans = [loop for loop in loops if loop.waits_for(AwaitingAgreement)]
            if command and command.verb.name == "start" and plans and not command.options:
                hint = hints.before_another_start if command.text else hints.plan_still_waits
                return self._replies.tell(post, hint(plans[-1]))
            if command and not needs_an_id(command, self._engine.has_loop):
                return await self._command(post, command)
            if len(meant) > 1:
                return self._replies.tell(
                    post, hints.which_loop(post, meant, is_a_command=bool(command))
                )
            if command:
                return await self._command(post, for_loop(command, meant[0]))
            return await self._steer(
                post, meant[0], follows_a_question=loops[-1].traits.is_proposed
            )

    async def ask_about(self, post: UserMessage) -> None:
        """For a button that puts an earlier message to the assistant."""
        act_for(post.origin.but(user=current_origin().user))
        await self._command(post, as_a_question(post.text), key=post.key_of_its_question)

    async def pass_on(self, post: UserMessage, loop_id: str) -> None:
        """For a button that gives an earlier message to a loop, which may have ended since."""
        loop = await asyncio.to_thread(self._engine.find, loop_id)
        if loop.has_ended and not loop.traits.is_proposed:
            return await self._keep_for_a_resume(post, loop)
        return await self._delivery.deliver(post, loop_id)

    async def perform(self, asker: Asker, call: CommandCall, *, quietly: bool = False) -> None:
        """A loop that is taken up again gets the replies that came after its end."""
        if call.command.verb.name in ("resume", "rewind", "fork"):
            loop = await asyncio.to_thread(call.loop)
            late = await self._late.to(loop)
            said = [await self._delivery.as_a_message(post, loop.id) for post in late]
            call = replace(call, replies=tuple(filter(None, said)))
        await self._replies.perform(asker, call, quietly=quietly and not call.replies)

    async def _steer(self, post: UserMessage, loop: Loop, *, follows_a_question: bool) -> None:
        brings_more = post.files or post.forwarded
        is_a_verdict = phrases.settles_a_plan(post.text)
        if loop.waits_for(AwaitingAgreement) and is_a_verdict and not brings_more:
            return self._replies.tell(post, hints.plan_still_waits(loop))
        if not loop.has_ended:
            try:
                await self._delivery.deliver(post, loop.id)
                self._replies.tell(post, hints.after_steering(post, loop))
                return None
            except Refused:
                loop = await asyncio.to_thread(self._engine.find, loop.id)
                if not loop.has_ended:
                    raise
        # It was written to a live loop, which must not be done without having read it.
        is_missed = loop.state.kind == "done" and post.sent_at < loop.since
        if is_missed and not (loop.budget.limit_hit or loop.traits.is_proposed):
            return await self._delivery.deliver(post, loop.id, Resume(by=post.user))
        if phrases.THANKS.fullmatch(post.text) and not brings_more:
            return None
        if phrases.STOP.fullmatch(post.text) and not brings_more:
            return self._replies.tell(post, sentence("Nothing is running in this thread."))
        is_for_the_assistant = follows_a_question or post.mentions_bot
        is_to_go_on = phrases.GO_ON.fullmatch(post.text) and not is_a_question(loop)
        if is_to_go_on and loop.traits.is_proposed:
            return self._replies.tell(
                post, sentence("That plan was never started.", *decisions(loop))
            )
        if not is_to_go_on and (is_for_the_assistant or phrases.QUESTION.match(post.text)):
            return await self._command(
                post, understood(post.text) if post.mentions_bot else as_a_question(post.text)
            )
        return await self._keep_for_a_resume(post, loop)

    async def _keep_for_a_resume(self, post: UserMessage, loop: Loop) -> None:
        check_length(said_in(post))
        is_the_first = await self._late.note(post, loop)
        self._replies.tell(post, hints.offer_to_resume(post, loop, is_the_first=is_the_first))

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
        with self._engine.store.read() as store:
            warning = without_room(crowded_out(Lessons(store), project))
        self._replies.tell(post, View("A new rule", (marked_up(reply), *warning)))
        for loop in loops:
            if not loop.is_at_rest:
                await self._delivery.deliver(post, loop.id)

    async def _first_command(self, post: UserMessage) -> None:
        """A thread with no loop is never read again, so here the person must try again."""
        try:
            is_bare = not post.command_text and (post.files or post.forwarded or post.thread)
            command = understood(_BARE_MENTION if is_bare else post.command_text)
            if command.verb.name == "ask" and (hint := await self._if_meant_for_a_thread(post)):
                return self._replies.tell(post, hint)
            return await self._command(post, command)
        except TryLater:
            raise Refused(
                "Slack would not hand over that message's files. Send it again."
            ) from None

    async def _if_meant_for_a_thread(self, post: UserMessage) -> View | None:
        is_plain = len(post.text) < _LONGEST_ANSWER and not (post.files or post.forwarded)
        if not (post.is_in_a_dm and is_plain) or phrases.QUESTION.match(post.text):
            return None
        live = await asyncio.to_thread(self._engine.live)
        here = (loop for loop in live if loop.origin.channel == post.channel)
        return hints.outside_the_thread(post, sorted(here, key=lambda loop: loop.since))

    async def _command(
        self, post: UserMessage, command: Command, scope: str | None = None, key: str | None = None
    ) -> None:
        call = CommandCall(self._engine, command, key=key or post.source, scope=scope)
        if command.verb.name in ("start", "ask"):
            await self._starting.start(post, call)
        else:
            await self.perform(Asker(thread=post.thread), call)


def _meant(loops: list[Loop]) -> list[Loop]:
    """A question that was asked on the side does not take the place of a loop's work."""
    at_work = [loop for loop in loops if not loop.traits.is_proposed]
    live = [loop for loop in loops if not loop.has_ended]
    with_work = [loop for loop in live if loop in at_work or loop[AssistantState].proposal]
    newest_parent = [loop for loop in at_work if loop.parent is None][-1:]
    return with_work or live or newest_parent or loops[-1:]
