"""Kills `treadle serve` again and again while loops run, and then counts the damage.

What should have happened is taken from the agents' own traces, and never from Treadle's store.
"""

import asyncio
import random
import re
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from tests.harness.waiting import until
from tests.harness.world import CHECK

TICK_COST = Decimal("0.01")
_CLAIM_EVERY = 10
_MOST_TICKS = 5_000
_LONGEST_LIFE_S = 1.5
_KILLED_WHILE_STARTING = 0.2
_POSTS = ("chat.postMessage", "files.completeUploadExternal")
_SLOW_METHODS = (*_POSTS, "chat.update", "reactions.add")
_SLOW_REPLY_S = 0.3

# A false claim makes a post, and a long state file makes the ending upload a file.
_AGENT = """
progress
sleep {seconds}
report '{{"cost_usd": {cost}}}'
if [ -e "$TRACES/finish-$TREADLE_LOOP" ]; then
    seq 999 >> "$TREADLE_STATE_FILE"; fix; claim done
elif ((TICK % {every} == 2)); then
    echo "$TICK" >> "$TRACES/claims-$TREADLE_LOOP"; claim done
fi
"""


@dataclass
class Damage:
    ticks_run_twice: int = 0
    ticks_of_work_lost: int = 0
    spend_lost: Decimal = Decimal(0)
    double_posts: int = 0
    missing_posts: int = 0
    stale_cards: int = 0
    loops_not_done: int = 0


@dataclass(frozen=True)
class Ordeal:
    damage: Damage
    ticks: int
    posts: int
    # From the start of each new server until it took commands.
    restart_seconds: list[float]


def agent_seconds(loops):
    """Longer with more loops, so that all of them together leave the server some processor."""
    return loops / 10


async def crash_repeatedly(chat, *, loops, kills, seed, patience_s=120):
    """Each loop has a channel of its own, and is told to finish just before one of the kills."""
    world, randomly = chat.world, random.Random(seed)
    repo = _stage(world, loops)
    # Slack acts at once and answers late, so that many kills fall between the two.
    for method in _SLOW_METHODS:
        chat.slack.faults.delay(method, _SLOW_REPLY_S)
    server, seconds = await _restart(chat)
    restart_seconds = [seconds]
    started = [
        await chat.start(f"fix it --check {CHECK}", channel=chat.slack.add_channel(f"loop-{n}"))
        for n in range(loops)
    ]
    last_kill = {loop.id: randomly.randrange(kills // 3, kills) for loop in started}
    for kill in range(kills):
        for loop in (loop for loop in started if last_kill[loop.id] == kill):
            world.release(f"finish-{loop.id}")
        if server and kill % 2 == 0:
            await _until_a_post_is_unanswered(chat.slack)
        elif server:
            await asyncio.sleep(randomly.uniform(0, _LONGEST_LIFE_S))
        else:
            server = world.spawn("serve", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            await asyncio.sleep(randomly.uniform(0.5, 1) * restart_seconds[-1])
        assert server.poll() is None, "The server died by itself."
        server.kill()
        server.wait()
        server = None
        if kill == kills - 1 or randomly.random() > _KILLED_WHILE_STARTING:
            server, seconds = await _restart(chat)
            restart_seconds.append(seconds)
    await until(lambda: not world.engine.store.outbox.behind(0), within=patience_s, every=0.2)

    damage = Damage()
    for loop in (world.engine.find(loop.id) for loop in started):
        runs = [run for run in world.runs() if run.startswith(loop.id)]
        _audit_work(damage, loop, runs, repo)
        _audit_conversation(damage, loop, runs, chat)
    posts = sum(1 + len(chat.posts(loop)) for loop in started)
    return Ordeal(damage, len(world.runs()), posts, restart_seconds)


def _stage(world, loops):
    budget = {"max_ticks": _MOST_TICKS, "max_cost": str(_MOST_TICKS * TICK_COST)}
    daily_cost = str(loops * _MOST_TICKS * TICK_COST)
    world.configure(
        defaults=budget, limits={**budget, "max_running": loops, "daily_cost": daily_cost}
    )
    world.agent(_AGENT.format(seconds=agent_seconds(loops), cost=TICK_COST, every=_CLAIM_EVERY))
    return world.project()


async def _until_a_post_is_unanswered(slack):
    """The worst moment to die, which chance alone would seldom pick. It may not come."""
    deadline = time.monotonic() + 2 * _LONGEST_LIFE_S

    def has_come():
        lately = time.monotonic() - _SLOW_REPLY_S / 2
        return any(call.method in _POSTS and call.at > lately for call in slack.calls[-50:])

    await until(lambda: has_come() or time.monotonic() > deadline)


async def _restart(chat):
    began = time.monotonic()
    return await chat.spawn_server(), time.monotonic() - began


def _audit_work(damage, loop, runs, repo):
    damage.ticks_run_twice += len(runs) - len(set(runs))
    damage.spend_lost += abs(len(runs) * TICK_COST - loop.budget.spent)
    damage.loops_not_done += not loop.is_verified
    has_work = loop.delivery and "work.txt" in repo.files(loop.branch)
    kept = repo.read(loop.branch, "work.txt").splitlines() if has_work else []
    damage.ticks_of_work_lost += abs(len(runs) - len(kept))


def _audit_conversation(damage, loop, runs, chat):
    claims = chat.world.traces / f"claims-{loop.id}"
    false_claims = claims.read_text().split() if claims.exists() else []
    owed = Counter(["card", "ending", "file", *false_claims])
    cards = chat.slack.messages(loop.origin.channel)
    posts = [post for card in cards for post in chat.slack.thread(card) if post.ts != card.ts]
    sent = Counter(["card"] * len(cards) + [_subject(post) for post in posts])
    damage.double_posts += (sent - owed).total()
    damage.missing_posts += (owed - sent).total()
    facts = ("Done · verified", f" {len(runs)} of ", f"${len(runs) * TICK_COST} of ")
    for card in cards:
        is_true = all(fact in card.shown for fact in facts) and "stop" not in card.buttons
        damage.stale_cards += not (is_true and card.reactions == ["white_check_mark"])


def _subject(post):
    if claim := re.search(r"said done after tick (\d+)", post.shown):
        return claim[1]
    return "file" if post.files else "ending"
