import pytest

from tests.harness.routines import RoutineClock
from tests.harness.world import CHECK
from treadle_bot.commands.routine_files import EXAMPLES

GOOD = """---
schedule: */30 3 * * mon  # early
timezone: America/New_York
channel: C0456
---
Fix.
"""


def listed(world, content):
    (world.home / "loops").mkdir(exist_ok=True)
    (world.home / "loops/Night Fixer.md").write_bytes(content)
    return RoutineClock(world, "2027-01-01T00:00+00:00").type("routines list").data


@pytest.mark.parametrize(
    "content",
    [
        GOOD.encode(),
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.replace("*/30 3 * * mon", "“*/30 3 * * MON”").replace("schedule", "Schedule").encode(),
        GOOD.replace("America/New_York", "america/new york").replace("C0", "c0").encode(),
    ],
)
async def test_a_file_as_people_save_it_gives_the_same_next_run(world, content):
    [routine] = listed(world, content)
    assert (routine["name"], routine["next_run"]) == ("night-fixer", "2027-01-04T03:00:00-05:00")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (GOOD.replace("mon ", "").encode(), "five cron fields"),
        (GOOD.replace("* * mon", "30 2 *").encode(), "can come true"),
        (GOOD.replace("New_York", "New_Yrok").encode(), "America/New_York"),
        (GOOD.replace("schedule", "shedule").encode(), "did you mean “schedule”"),
        (GOOD.replace("channel: C0456\n", "").encode(), "needs `channel:`"),
        (GOOD.replace("Fix.", "").encode(), "no goal"),
        (GOOD.removeprefix("---\n").encode(), "first line must be `---`"),
        (GOOD.replace("C0456", "#general").encode(), "a # begins a comment"),
        (GOOD.replace("schedule", "cron").encode(), "did you mean “schedule”"),
        (GOOD.replace("channel", "agent: godo\nchannel").encode(), "no agent “godo”"),
        (GOOD.replace("channel", "max-ticks: 900\nchannel").encode(), "above the ceiling"),
        (GOOD.encode("utf-16"), "UTF-8"),
    ],
)
async def test_a_bad_file_is_named_with_its_fault_and_stops_no_other(world, content, words):
    world.routine("other", "Fix.")
    bad, other = listed(world, content)
    assert words in bad["problem"]
    assert (bad["next_run"], other["next_run"]) == (None, "2027-01-01T03:00:00+00:00")


async def test_a_loop_file_without_a_schedule_is_no_routine(world):
    assert listed(world, b"---\nmax-ticks: 3\n---\nTask: mend the cron job.\n") == []


async def test_every_example_is_a_routine_once_it_is_saved(world):
    clock, names = RoutineClock(world), sorted(file.stem for file in EXAMPLES.glob("*.md"))
    assert clock.type("routines list").data == []
    (world.home / "loops").mkdir()
    for name in names:
        (world.home / f"loops/{name}.md").write_text(clock.type(f"routines example {name}").data)
    assert all("channel's id" in one["problem"] for one in clock.type("routines list").data)
    for file in (world.home / "loops").iterdir():
        file.write_text(file.read_text().replace("YOUR-CHANNEL-ID", "C0456"))

    found = clock.type("routines list").data

    assert [(one["name"], one["problem"]) for one in found] == [(name, None) for name in names]
    assert len({one["task"] for one in found}) == 6


async def test_a_passing_check_means_no_tick_no_post_and_no_files_unless_told_always(world):
    repo = world.project({"app.txt": "fixed\n"}, check=CHECK)
    world.agent("progress; claim done")
    world.routine("fixer", "Fix.")
    world.routine("upgrade", "Upgrade.", when="always")
    clock = RoutineClock(world)

    [idle] = await clock.run("fixer")
    assert (idle.state.evidence, world.runs()) == ("nothing_to_do", [])
    assert world.engine.store.outbox.card(idle.id) is None
    assert [path.name for path in world.engine.workspace(idle.id).path.iterdir()] == ["jobs"]
    assert repo.git("branch", "--format=%(refname:short)") == "main"

    [busy] = await clock.run("upgrade")
    assert (busy.state.evidence, busy.budget.ticks) == ("still_passes", 1)
    assert world.engine.store.outbox.card(busy.id).channel == "C0456"
