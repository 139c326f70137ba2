"""Handles each post once and in order, also those that came while Treadle was not listening."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from weakref import WeakValueDictionary

from treadle_bot.commands import phrases
from treadle_bot.commands.plan_replies import events_of_an_edit
from treadle_bot.slack.web import SlackRejected, TryLater, Web
from treadle_bot.views.parts import View, sentence
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.features.assistant.state import hears_every_reply
from treadle_core.loop.events import Edited
from treadle_core.loop.mailbox import message_from
from treadle_core.loop.model import Loop
from treadle_core.origin import act_for
from treadle_core.store.outbox import Card
from . import hints
from .late_replies import LateReplies
from .message_context import said_in
from .operators import Operators
from .replies import Replies
from .steering import Steering
from .user_message import Bot, UserMessage

log = logging.getLogger(__name__)

Thread = tuple[str, str]
Cards = list[tuple[Loop, Card]]

# A loop may end while its thread goes unread, as in the moments after a restart.
_JUST_ENDED = timedelta(minutes=10)
_BACKSTOP_S = 1800
_RETRY_S = 5


class Threads:
    def __init__(
        self,
        engine: Engine,
        web: Web,
        bot: Bot,
        operators: Operators,
        steering: Steering,
        replies: Replies,
        late: LateReplies,
    ) -> None:
        self._engine = engine
        self._web = web
        self._bot = bot
        self._operators = operators
        self._steering = steering
        self._replies = replies
        self._late = late
        self._locks: WeakValueDictionary[Thread, asyncio.Lock] = WeakValueDictionary()
        # Threads that may hold posts which no event brought, in the order to read them.
        self._unread: dict[Thread, None] = {}
        self._more_to_read = asyncio.Event()
        self._caught_up_at = datetime.now(UTC)
        self._marking_unread = asyncio.Lock()
        self.suspect_a_gap()

    def suspect_a_gap(self) -> None:
        self._may_have_missed_some = True
        self._more_to_read.set()

    async def catch_up(self) -> None:
        """Until cancelled."""
        while True:
            try:
                async with asyncio.timeout(_BACKSTOP_S):
                    await self._more_to_read.wait()
            except TimeoutError:
                self.suspect_a_gap()
            self._more_to_read.clear()
            began = datetime.now(UTC)
            await self._mark_unread()
            threads = [*self._unread]
            for thread in threads:
                async with self._turn(thread, is_urgent=False):
                    pass
            if self._unread or self._may_have_missed_some:
                await asyncio.sleep(_RETRY_S / self._web.limiter.speed)
                self._more_to_read.set()
            elif threads:
                self._caught_up_at = began

    async def is_for_treadle(self, post: UserMessage) -> bool:
        return _is_addressed(post, await self._cards(post))

    async def hint_if_overlooked(self, post: UserMessage) -> None:
        """For a reply that mentions nobody, in a thread where that is not enough.

        A person is told once, again after each ending or question, and whenever they say to stop.
        """
        loops = [loop for loop, _ in await self._cards(post)]
        if not loops or post.is_an_aside or phrases.THANKS.fullmatch(post.text):
            return
        loop = ([one for one in loops if not one.has_ended] or loops)[-1]
        wait = f":{loop.id}:{loop.turn}" * (loop.has_ended or loop.needs_a_person)
        is_to_stop = phrases.STOP.fullmatch(post.text) and not loop.has_ended
        key = f"hint:{post.channel}:{post.thread}:{post.ts if is_to_stop else post.user + wait}"
        with suppress(TryLater, StoreUnavailable):
            is_meant = await self._operators.include(post.user)
            if is_meant and await asyncio.to_thread(self._engine.note_heard, key):
                act_for(post.origin)
                self._replies.tell(post, hints.needs_a_mention(post, loop))

    async def receive(self, post: UserMessage) -> None:
        async with self._turn((post.channel, post.thread or post.ts)):
            await self._take(post, await self._cards(post))

    async def revise(self, was: UserMessage, now: UserMessage | None) -> None:
        """For an edit or a deletion."""
        async with self._turn((was.channel, was.thread or was.ts)):
            in_thread = self._engine.store.outbox.in_thread
            cards = await asyncio.to_thread(in_thread, was.channel, was.thread or was.ts)
            before = [await asyncio.to_thread(self._engine.find, loop.id) for loop, _ in cards]
            refusal = await self._edit(cards, was.source, now)
            if not _is_addressed(was, cards):
                is_held = any(message_from(loop, was.source) for loop in before)
                if now and _is_addressed(now, cards) and not is_held:
                    await self._take_if_from_an_operator(now)
            elif await self._operators.include(was.user):
                act_for(was.origin)
                self._replies.tell(was, await self._hint(was, now, before, refusal))

    async def _hint(
        self, was: UserMessage, now: UserMessage | None, before: list[Loop], refusal: Refused | None
    ) -> View | None:
        if refusal:
            return sentence(f"Treadle has kept that reply as it was. {refusal}")
        if now is None or now.is_an_aside:
            return hints.after_a_deletion(was, before)
        if now.markup == was.markup or any([await self._late.has(now, loop) for loop in before]):
            return None
        return hints.after_an_edit(now, before)

    @asynccontextmanager
    async def _turn(self, thread: Thread, *, is_urgent: bool = True) -> AsyncIterator[None]:
        """One post of a thread at a time, and none before those that were missed."""
        async with self._locks.setdefault(thread, asyncio.Lock()):
            await self._mark_unread()
            if thread in self._unread:
                await self._read(thread, is_urgent=is_urgent)
            try:
                yield
            except (TryLater, StoreUnavailable) as failure:
                self._read_again(thread, failure)

    async def _mark_unread(self) -> None:
        """After a gap, any thread with a live loop may hold a post that was missed."""
        async with self._marking_unread:
            if self._may_have_missed_some:
                self._may_have_missed_some = False
                since, outbox = self._caught_up_at - _JUST_ENDED, self._engine.store.outbox
                try:
                    threads = await asyncio.to_thread(outbox.live_threads, since)
                    self._unread |= dict.fromkeys(threads)
                except StoreUnavailable:
                    self._may_have_missed_some = True

    async def _read(self, thread: Thread, *, is_urgent: bool) -> None:
        del self._unread[thread]
        try:
            await self._reconcile(*thread, is_urgent=is_urgent)
        except SlackRejected as refusal:
            log.info("A thread cannot be read: %s", refusal)
        except (TryLater, StoreUnavailable) as failure:
            self._read_again(thread, failure)

    def _read_again(self, thread: Thread, failure: Exception) -> None:
        log.warning("Will read the thread again: %s", failure)
        self._unread[thread] = None
        self._more_to_read.set()

    async def _reconcile(self, channel: str, root: str, *, is_urgent: bool) -> None:
        cards = await asyncio.to_thread(self._engine.store.outbox.in_thread, channel, root)
        ours = [loop for loop, _ in cards if loop.origin.team in (None, self._bot.team)]
        if not ours:
            return
        # What was said before the first loop was asked for is no instruction to it.
        start = ours[0].created_at.timestamp() if ours[0].origin.thread == root else float(root)
        history = self._web.messages(channel, root, start, lambda: is_urgent)
        found = [UserMessage.of(self._bot, channel, message) async for message in history]
        posts = {post.source: post for post in found if post and float(post.ts) > start}
        whole = [await asyncio.to_thread(self._engine.find, loop.id) for loop in ours]
        stored = {m.source: m for loop in whole for m in loop.messages if m.source}
        for source, message in stored.items():
            is_here = source.startswith(f"{channel}:") and message.sent_at.timestamp() > start
            if is_here and (source not in posts or said_in(posts[source]) != message.text):
                await self._edit(cards, source, posts.get(source))
        for post in posts.values():
            if post.source not in stored and _is_addressed(post, cards):
                await self._take_if_from_an_operator(post)

    async def _take_if_from_an_operator(self, post: UserMessage) -> None:
        if await self._operators.include(post.user):
            await self._take(post, await self._cards(post))
        else:
            # Noted, so that it does not turn into an instruction if its author becomes an operator.
            await asyncio.to_thread(self._engine.note_heard, post.source)

    async def _take(self, post: UserMessage, cards: Cards) -> None:
        if await asyncio.to_thread(self._engine.has_heard, post.source):
            return
        act_for(post.origin)
        await self._steering.act_on(post, [loop for loop, _ in cards])
        await asyncio.to_thread(self._engine.note_heard, post.source)

    async def _edit(self, cards: Cards, source: str, now: UserMessage | None) -> Refused | None:
        """Returns why the edit was not taken."""
        if now and not await self._operators.include(now.user):
            return None
        text, why = said_in(now) if now and not now.is_an_aside else None, None
        for loop, _ in cards:
            try:
                await asyncio.to_thread(self._apply, Edited(source=source, text=text), loop.id)
            except StoreUnavailable:
                raise
            except Refused as refusal:
                log.info("An edit was not taken: %s", refusal)
                why = refusal
        return why

    def _apply(self, edited: Edited, loop_id: str) -> None:
        self._engine.control(loop_id, *events_of_an_edit(edited, self._engine.find(loop_id)))

    async def _cards(self, post: UserMessage) -> Cards:
        in_thread = self._engine.store.outbox.in_thread
        return await asyncio.to_thread(in_thread, post.channel, post.thread) if post.thread else []


def _is_addressed(post: UserMessage, cards: Cards) -> bool:
    treadle_began_it = any(card.thread is None or hears_every_reply(loop) for loop, card in cards)
    return (post.mentions_bot or post.is_in_a_dm or treadle_began_it) and not post.is_an_aside
