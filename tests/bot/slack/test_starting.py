import asyncio

from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK


async def test_a_slash_command_runs_to_a_proved_branch(world, chat):
    repo = world.project()
    note = r"s/^status: .*/status: done\ntitle: fix: the app/; $ a ## Summary\nIt *was* broken."
    world.agent(f"""report '{{"cost_usd": 0.25}}'; fix; sed -i '{note}' $TREADLE_STATE_FILE""")

    loop = await chat.settled(await chat.start(f'fix the app --check "{CHECK}"'))

    card = await chat.card(loop)
    assert card.thread_ts is None
    assert "Done · verified" in card.shown
    assert "1 of 20" in card.shown
    assert "$0.25 of $5.00" in card.shown
    assert card.reactions == ["white_check_mark"]
    assert "stop" not in card.buttons
    [last] = chat.posts(loop)
    assert last.pings == [chat.slack.operator]
    commit = repo.git("rev-parse", f"treadle/{loop.id}")
    for fact in (f"treadle/{loop.id}", commit[:10], "1 file changed", "app.txt", CHECK):
        assert fact in last.shown
    assert "fix: the app\nIt was broken." in last.shown
    assert "status: done" not in last.shown
    assert "status: done" in (await chat.reply_to(chat.slack.click(last, "notes"))).shown


async def test_reactions_go_from_hourglass_to_arrows_to_the_ending(world, chat):
    world.project()
    world.agent("await go; fix")
    loop = await chat.start(f"fix it --check {CHECK}")

    await until(lambda: (c := chat.card_now(loop)) and c.reactions == ["arrows_counterclockwise"])
    world.release("go")
    await chat.settled(loop)

    added = [call.arguments["name"] for call in chat.slack.calls if call.method == "reactions.add"]
    assert added == ["hourglass_flowing_sand", "arrows_counterclockwise", "white_check_mark"]


async def test_the_stop_button_ends_the_agent_and_keeps_its_work(world, chat):
    repo = world.project()
    world.agent("progress; echo Sanding the edges; signal agent; await never")
    loop = await chat.start(f"fix it --check {CHECK}")
    agent = await world.signalled("agent")

    await chat.slack.click(await chat.card(loop, "Sanding the edges"), "stop")

    loop = await chat.settled(loop)
    assert not is_alive(agent)
    assert "Stopped" in chat.card_now(loop).shown
    assert "Stopped by @you" in chat.posts(loop)[-1].shown
    assert repo.read(loop.branch, "work.txt") == "tick 1"


async def test_a_mention_puts_the_card_into_its_own_thread(world, chat):
    world.project()
    world.agent("fix")
    root = await chat.slack.say("The app is broken again")

    asked = await chat.slack.say(f"@Treadle start fix it --check {CHECK}", thread_ts=root.ts)

    loop = await chat.settled((await until(world.engine.latest))[0])
    assert chat.slack.messages() == [root]
    mention, card, last = chat.slack.thread(root)
    assert (mention.ts, mention.reactions) == (asked.ts, ["white_check_mark"])
    assert (card.ts, card.reactions) == (chat.card_now(loop).ts, [])
    assert "Done" in last.shown


async def test_loops_started_at_the_same_moment_keep_to_their_threads(world, chat):
    world.project()
    world.agent("fix")
    channels = [chat.slack.add_channel(f"team-{number}") for number in range(3)]

    asked = await asyncio.gather(
        *(
            chat.slack.say(f"@Treadle start goal-{n} --check {CHECK}", channel=channels[n % 3])
            for n in range(6)
        )
    )

    await until(lambda: len(world.engine.latest()) == 6)
    loops = {loop.spec.goal: await chat.settled(loop) for loop in world.engine.latest()}
    for number, message in enumerate(asked):
        card, last = chat.slack.thread(message)
        assert f"goal-{number}" in card.shown
        assert loops[f"goal-{number}"].id in last.shown


async def test_a_post_that_arrives_twice_starts_one_loop(world, chat):
    world.project()
    world.agent("fix")

    asked = await chat.slack.say(f"@Treadle start fix it --check {CHECK}")
    await chat.slack.redeliver(asked)
    await chat.settled((await until(world.engine.latest))[0])
    await chat.slack.redeliver(asked)

    await chat.ask("list")
    assert len(world.engine.latest()) == 1


async def test_a_mistyped_verb_starts_nothing_until_its_button_is_pressed(world, chat):
    world.project()
    world.agent("fix")

    reply = await chat.ask(f"strat stats & <things> need fixing --check {CHECK}")

    assert "Did you mean" in reply.shown
    assert world.engine.latest() == []
    await asyncio.gather(chat.slack.click(reply, "start"), chat.slack.click(reply, "start"))
    loop = await chat.settled((await until(world.engine.latest))[0])
    assert (loop.spec.goal, loop.spec.check) == ("stats & <things> need fixing", CHECK)
    assert len(world.engine.latest()) == 1


async def test_a_check_runs_as_it_was_typed_and_not_as_slack_delivers_it(world, chat):
    world.project()
    world.agent("claim done")
    mangled = "“echo <http://localhost:3000/up> &amp;&amp; echo <http://setup.py|setup.py>”"

    loop = await chat.settled(await chat.start(f"look —check {mangled}", raw=True))

    assert loop.spec.check == "echo http://localhost:3000/up && echo setup.py"
    assert loop.proof.run.output == "http://localhost:3000/up\nsetup.py"


async def test_a_refusal_is_private_and_starts_nothing(world, chat):
    world.project()
    world.agent("fix")

    reply = await chat.ask("start fix it --max-cost 80")

    assert "above the ceiling of $50.00" in reply.shown
    assert (world.engine.latest(), chat.slack.messages()) == ([], [])


async def test_the_channel_picks_the_project(world, chat):
    billing = chat.slack.add_channel("billing")
    world.project(name="shop")
    world.project(name="ledger", channels=[billing])
    world.agent("claim done")

    assert "Which project" in (await chat.ask("start tidy up")).shown
    assert (await chat.start("tidy up", channel=billing)).spec.project.name == "ledger"


async def test_a_loop_with_no_project_posts_the_files_that_it_made(world, chat):
    world.agent("echo '# Findings' > report.md; claim done")

    loop = await chat.settled(await chat.start("research this and write a report"))

    text, upload = chat.posts(loop)
    assert "no check, only the agent's word" in text.shown
    assert [(file.name, file.content) for file in upload.files] == [("report.md", b"# Findings\n")]


async def test_a_loop_on_a_url_posts_a_bundle_that_holds_the_branch(world, chat):
    repo = world.project()
    world.configure(projects={"shop": {"repo": repo.path.as_uri()}})
    world.agent("fix")

    loop = await chat.settled(await chat.start(f"fix it --check {CHECK}"))

    assert repo.git("branch", "--list", loop.branch) == ""
    [bundle] = chat.posts(loop)[-1].files
    (repo.path / bundle.name).write_bytes(bundle.content)
    assert f"git fetch {bundle.name} {loop.branch}:{loop.branch}" in chat.posts(loop)[0].shown
    repo.git("fetch", bundle.name, f"{loop.branch}:{loop.branch}")
    assert repo.read(loop.branch, "app.txt") == "fixed"


async def test_a_terminal_can_have_its_loop_report_to_slack(world, chat):
    world.project()
    world.agent("fix")

    started = await world.json("start", "fix it", "--check", CHECK, "--channel", chat.slack.general)

    loop = await chat.settled(world.engine.find(started["id"]))
    assert "Done" in chat.posts(loop)[-1].shown
