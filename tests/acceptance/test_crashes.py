from tests.harness.crashes import Damage, crash_repeatedly


async def test_killing_the_server_at_random_moments_does_no_damage(workspace):
    ordeal = await crash_repeatedly(workspace, loops=4, kills=6, seed=1)

    assert ordeal.damage == Damage()
