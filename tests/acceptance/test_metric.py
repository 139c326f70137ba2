"""A metric loop speeds up a real function, with an agent whose ideas are not all good."""

from tests.harness.world import ticks
from treadle_core.features.metric.state import progress_of

SLOW = """
def pairs(numbers, total):
    return sum(a + b == total for i, a in enumerate(numbers) for b in numbers[:i])
"""
WRONG = "def pairs(numbers, total):\n    return 0\n"
BETTER = """
def pairs(numbers, total):
    return sum(numbers[:i].count(total - a) for i, a in enumerate(numbers))
"""
BEST = """
def pairs(numbers, total):
    seen, found = {}, 0
    for a in numbers:
        found += seen.get(total - a, 0)
        seen[a] = seen.get(a, 0) + 1
    return found
"""
TEST = "from pairs import pairs\nassert pairs([1, 2, 3, 2], 4) == 2\n"
# It counts calls and comparisons in place of seconds, which a busy machine would blur.
BENCH = """
import sys
from pairs import pairs

steps = 0

def step(*_):
    global steps
    steps += 1

class Counted(int):
    __hash__ = int.__hash__

    def __eq__(self, other):
        return int(self) == other

    def __add__(self, other):
        return Counted(int(self) + other)

numbers = [Counted(n % 50) for n in range(200)]
sys.setprofile(step)
pairs(numbers, 49)
sys.setprofile(None)
print("steps:")
print(steps)
"""


def becomes(source):
    return f"cat > pairs.py <<'END'\n{source}\nEND\n"


async def test_the_branch_holds_only_true_gains_and_the_thread_gets_a_chart(world, chat):
    repo = world.project({"pairs.py": SLOW, "test_pairs.py": TEST, "bench.py": BENCH})
    slower = becomes(SLOW + "_pairs = pairs\npairs = lambda *a: _pairs(*a) and _pairs(*a)")
    cheat = "echo 'print(1)' >> bench.py"
    world.agent(ticks(slower, becomes(BETTER), becomes(WRONG), cheat, becomes(BEST)))

    loop = await chat.start(
        "make pairs fast --check `python test_pairs.py` --metric `python bench.py` "
        "--minimize --target 5000"
    )
    loop = await chat.settled(loop)

    assert [trial.is_kept for trial in progress_of(loop).trials] == [
        False,
        True,
        False,
        False,
        True,
    ]
    assert repo.git("diff", "--name-only", "main", loop.branch) == "pairs.py"
    history = repo.git("rev-list", "--reverse", f"main..{loop.branch}").split()
    assert [repo.read(commit, "pairs.py") for commit in history] == [BEST.strip()]
    assert "2 changes kept, 3 dropped" in (await chat.card(loop, "Done · measured again")).shown
    assert "it changed bench.py, which is protected" in (await chat.post(loop, "Done")).shown
    [chart] = [file for post in chat.posts(loop) for file in post.files]
    assert (chart.name, chart.image_type) == (f"{loop.id}-metric.png", "image/png")
    assert (await world.json("status", loop.id))["metric"]["best"] == progress_of(loop).best
