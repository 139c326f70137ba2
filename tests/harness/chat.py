"""The real Bolt app, connected to the local Slack."""

from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace

from tests.harness.slack import DrivenSlack
from tests.harness.waiting import until
from treadle_bot.demo.workspace import installation_in
from treadle_bot.server import serving
from treadle_bot.slack import manifest

FAST = 200


class Chat:
    def __init__(self, world, slack, installation):
        self.world = world
        self.slack = slack
        # Operators come from config.toml, as they do with real Slack.
        self.installation = replace(installation, operators=())

    @asynccontextmanager
    async def serving(self, **changes):
        worker = self.world.driving() if self.world.is_shared else nullcontext()
        async with worker, serving(self.world.engine, replace(self.installation, **changes)):
            yield

    async def spawn_server(self, *options, **how):
        """`treadle serve` as a process of its own, which keeps to Slack's real rate limits."""
        self.world.env |= {
            "SLACK_API_URL": self.slack.api_url,
            "SLACK_BOT_TOKEN": self.slack.bot_token,
            "SLACK_APP_TOKEN": self.slack.app_token,
            "SLACK_SIGNING_SECRET": self.slack.signing_secret,
        }
        log = self.world.root / "server.log"
        with log.open("a") as file:
            earlier = log.read_text().count("Treadle is serving")
            server = self.world.spawn("serve", *options, stdout=file, stderr=file, **how)
        await until(lambda: log.read_text().count("Treadle is serving") > earlier)
        return server

    async def start(self, text, **where):
        """Type `/loop start TEXT`, and return the new loop."""
        known = {loop.id for loop in self.world.engine.latest()}
        await self.slack.command(f"start {text}", **where)
        new = await until(lambda: [x for x in self.world.engine.latest() if x.id not in known])
        return new[0]

    async def ask(self, text, user=None, **where):
        """Type `/loop TEXT`, and return the private reply."""
        user = user or self.slack.operator
        return await self.reply_to(self.slack.command(text, user=user, **where), user)

    async def reply_to(self, action, user=None):
        user = user or self.slack.operator
        known = {message.ts for message in self.slack.ephemerals(user)}
        await action
        new = await until(lambda: [m for m in self.slack.ephemerals(user) if m.ts not in known])
        return new[0]

    def card_now(self, loop):
        where = self.world.engine.store.outbox.card(loop.id)
        for message in self.slack.messages(where.channel):
            for found in (message, *self.slack.thread(message)):
                if found.ts == where.message:
                    return found
        return None

    async def card(self, loop, showing=""):
        """The loop's card, once it shows this text."""
        return await until(lambda: (c := self.card_now(loop)) and showing in c.shown and c)

    def posts(self, loop):
        card = self.card_now(loop)
        return [post for post in self.slack.thread(card) if post.ts != card.ts] if card else []

    async def post(self, loop, showing):
        """The newest post in the loop's thread that shows this text."""
        return (await until(lambda: [p for p in self.posts(loop) if showing in p.shown]))[-1]

    async def settled(self, loop):
        """Wait until the loop is at rest and Slack has had all that it is owed."""
        await self.world.at_rest(loop)
        outbox = self.world.engine.store.outbox
        await until(lambda: loop.id not in [behind.loop_id for behind in outbox.behind(0)])
        return self.world.engine.find(loop.id)


@asynccontextmanager
async def open_chat(world, speed=FAST):
    """The workspace alone. No server is running yet."""
    grants = {"events": manifest.EVENTS, "shortcuts": manifest.SHORTCUTS}
    async with DrivenSlack(manifest.SCOPES, **grants, rate_limits=speed == 1) as slack:
        world.configure(operators=[slack.operator])
        yield Chat(world, slack, replace(installation_in(slack), speed=speed))
