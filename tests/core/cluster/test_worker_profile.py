"""What a worker finds out about its own machine."""

import socket

from treadle_core.cluster import capabilities


def test_an_agent_that_is_installed_later_is_noticed(world, monkeypatch):
    monkeypatch.setattr(capabilities, "_AGENTS_STALE_AFTER_S", -1)
    program = world.root / "late"
    world.configure(agents={"Late": {"command": [str(program)]}})
    own, settings = capabilities.AgentAvailability(), world.engine.settings.last_good()
    assert "not an executable file" in own.lacks(settings)["late"]

    program.touch(0o755)

    assert "late" not in own.lacks(settings)


async def test_a_remote_that_never_answers_counts_as_out_of_reach(world, monkeypatch):
    monkeypatch.setattr(capabilities, "_LONGEST_TRY_S", 0.1)
    reachability = capabilities.RepoReachability(world.engine)

    with socket.create_server(("127.0.0.1", 0)) as mute:
        await reachability.try_out(repo := f"git://127.0.0.1:{mute.getsockname()[1]}/shop.git")

    assert reachability.found[repo]
