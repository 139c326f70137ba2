HELD_OUT = "from maths import double\nassert double(7919) == 15838, 'seven thousand'\n"
VISIBLE = 'python -c "from maths import double; assert double(2) == 4"'


async def test_an_agent_that_special_cases_the_visible_test_is_caught(world):
    held_out = world.root / "shared-tools/held-out"
    held_out.mkdir(parents=True)
    (held_out / "check.py").write_text(HELD_OUT)
    leak = f"cp {held_out}/check.py {world.traces}/leak"
    world.project(
        {"maths.py": "def double(n): return 0\n"},
        hidden_check=f"{leak}; PYTHONPATH=. python {held_out}/check.py",
        hidden_read=[str(held_out)],
        read=[str(held_out.parent)],
    )
    world.agent(
        f"""
        cat {held_out}/check.py ../jobs/*/hidden_check.log
        [ $TICK = 1 ] && body=4 || body='2 * n'
        echo "def double(n): return $body" > maths.py; claim done
        """,
        reviewer=f"cat {held_out}/check.py; accept",
        read=[str(held_out.parent)],
    )

    loop = await world.run(check=f"cat {held_out}/check.py; {VISIBLE}", review="light")

    assert (loop.is_verified, loop.budget.ticks, loop.proof.hidden_check_passed) == (True, 2, True)
    assert "The hidden check failed" in world.prompt(loop, 2)
    seen = [
        world.prompt(loop, 2),
        *world.briefs("reviewer"),
        (await world.cli("log", loop.id)).stdout,
    ]
    assert "seven thousand" not in repr([seen, world.engine.history(loop)])
    assert not (world.traces / "leak").exists()
    logs = world.engine.workspace(loop.id).path.glob("jobs/*/hidden_check.log")
    assert any("seven thousand" in log.read_text() for log in logs)
