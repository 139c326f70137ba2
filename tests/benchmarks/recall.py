import random
import statistics
import time
from itertools import accumulate

from tests.benchmarks.figures import Figure
from tests.benchmarks.goals import PAIRS
from tests.benchmarks.scratch import installation
from treadle_core.engine.request import Request
from treadle_core.features.learning import state
from treadle_core.features.learning.lessons import LessonVersion
from treadle_core.features.learning.service import recall
from treadle_core.features.learning.store import Lessons, Memories
from treadle_core.masking import Masker
from treadle_core.origin import Origin, act_for

# What the prompt's headings, fences and cautions may add to the stated caps.
_FRAMING = 1_000


async def recall_at_scale(quick):
    """One project gets the full size and another a tenth. One lesson in ten is a rule.

    Thirty memories are the earlier goals of tests/benchmarks/goals.py, at seeded places. The rest,
    and the lessons, are seeded texts with one word in four from those goals and the others from a
    Zipf vocabulary of 5,000. The thirty later goals are then recalled in both projects in turn, and
    medians are compared. Recall@5 is how often the paired memory is among the first five.
    """
    memories, lessons = (1_000, 100) if quick else (10_000, 1_000)
    async with (
        installation() as (large, _),
        installation() as (small, _),
        installation() as (bare, _),
    ):
        found = []
        for world, share in ((large, 1), (small, 0.1), (bare, 0)):
            world.project()
            world.agent("claim done")
            size = int(memories * share)
            places = _fill(world, size, int(lessons * share))
            if size:
                found.append(_recall_at_5(world, size, places))
        times = {large: [], small: []}
        for _, goal in PAIRS * 5:
            for world, samples in times.items():
                samples.append(_time_recall(world, goal))
        full, empty = [len(w.prompt(await w.run(PAIRS[0][1]), 1)) for w in (large, bare)]
    slow, fast = (statistics.median(times[world]) for world in (large, small))
    cap = _FRAMING + state.RULE_CHARACTERS + state.HINT_CHARACTERS
    cap += state.MEMORIES * state.MEMORY_CHARACTERS
    size = f"{memories:,} memories and {lessons:,} lessons"
    return [
        Figure(
            f"Recall with {size}, against a tenth",
            f"{slow / fast:.1f}× ({slow * 1000:.1f} ms against {fast * 1000:.1f} ms)",
            "at most 3×",
            met=slow <= 3 * fast,
        ),
        Figure(
            f"What {size} add to a prompt",
            f"{full - empty:,} characters",
            f"at most {cap:,}",
            met=full - empty <= cap,
        ),
        *found,
    ]


def _recall_at_5(world, size, places):
    with world.engine.store.read() as store:
        hits = sum(old in Memories(store).like("shop", new, 5) for old, new in PAIRS)
    newest = sum(place >= size - 5 for place in places)
    return Figure(
        f"Recall@5 on {len(PAIRS)} model-labelled goals, among {size:,} memories",
        f"{hits / len(PAIRS):.0%}; most recent first {newest / len(PAIRS):.0%}",
    )


def _fill(world, memories, lessons):
    randomly, mask = random.Random(6), Masker()
    real = [word for pair in PAIRS for goal in pair for word in goal.split()]
    made_up = [f"w{rank}x" for rank in range(5_000)]
    weights = list(accumulate(1 / (rank + 1) for rank in range(5_000)))

    def text(words):
        picked = randomly.choices(made_up, cum_weights=weights, k=words)
        return " ".join(
            randomly.choice(real) if randomly.random() < 0.25 else word for word in picked
        )

    places = dict(
        zip(randomly.sample(range(memories), min(memories, len(PAIRS))), PAIRS, strict=False)
    )
    with world.engine.store.write() as store:
        for place in range(memories):
            memory = places[place][0] if place in places else text(12)
            padded = memory if place in places else f"{memory} {'.' * 800}"
            Memories(store).keep("shop", str(place), padded, memory, mask)
        for number in range(lessons):
            form = LessonVersion(text=text(30), stage="lesson" if number % 10 else "rule")
            Lessons(store).add("shop", form, "operator", None, store.now)
    return places


def _time_recall(world, goal):
    act_for(Origin(user="operator"))
    spec, _ = world.engine.plan(Request(goal=goal))
    with world.engine.store.write() as store:
        began = time.perf_counter()
        recall(store, spec)
        return time.perf_counter() - began
