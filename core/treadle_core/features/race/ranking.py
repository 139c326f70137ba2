"""Orders attempts by evidence: proof, then the metric, then a reviewer's choice."""

from collections.abc import Sequence
from decimal import Decimal

from treadle_core.features.metric.state import progress_of
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Done
from treadle_core.units import count, number
from .state import plan_of, standings_of

MOST_TO_CHOOSE_FROM = 4


def has_a_result(attempt: Loop) -> bool:
    """Whether its checkpoint is a change that has passed on a fresh checkout."""
    progress, is_sound = progress_of(attempt), attempt.proof is None or attempt.proof.passed
    return isinstance(attempt.state, Done) or bool(progress and progress.has_improved and is_sound)


def ranked(race: Loop, attempts: Sequence[Loop]) -> list[Loop]:
    """The best first. Among equals it is the one that was chosen, or else the smallest change."""
    chosen = choice.attempt if (choice := standings_of(race).choice) else None
    # One that has added nothing to an earlier result must not win by measuring it with more luck.
    proved = {(one.id, _tree(one)) for one in attempts if has_a_result(one)}
    own = [x for x in attempts if not (x.fork_point and (x.fork_point.loop, _tree(x)) in proved)]
    by_evidence = sorted(own, key=lambda one: (_evidence(one), _size(one)))
    equal = _equal_to_the_first(by_evidence)
    return sorted(by_evidence, key=lambda one: not (one.id == chosen and one in equal))


def tied(race: Loop, attempts: Sequence[Loop]) -> list[Loop]:
    """Those at the top between which evidence cannot decide. Two with the same code are one."""
    equal = _equal_to_the_first(sorted(ranked(race, attempts), key=_evidence))
    different = {_tree(one): one for one in reversed(equal)}
    return [one for one in equal if different[_tree(one)] is one][:MOST_TO_CHOOSE_FROM]


def best_ones(race: Loop, attempts: Sequence[Loop]) -> list[Loop]:
    """The better half, as far as it is proved as well as the best and has got anywhere."""
    order = ranked(race, attempts)[: -(-len(plan_of(race).entrants) // 2)]
    return [one for one in order if _proof(one) == _proof(order[0]) and _size(one)]


def ranks_of(race: Loop, attempts: Sequence[Loop]) -> tuple[int, ...]:
    """In the order given. Equals share a rank, unless a reviewer chose one of them."""
    choice = standings_of(race).choice
    keys = [
        (_proof(one), not (choice and choice.attempt == one.id), _score(one)) for one in attempts
    ]
    return tuple(1 + sum(other < key for other in keys) for key in keys)


def verdict_on(attempt: Loop) -> str:
    facts = (
        "proved" if has_a_result(attempt) else "not proved",
        (progress := progress_of(attempt)) and f"metric {number(progress.best)}",
        attempt.check and attempt.check.failing and count(attempt.check.failing, "failing test"),
        count(attempt.budget.ticks, "tick"),
    )
    return ", ".join(fact for fact in facts if isinstance(fact, str))


def _equal_to_the_first(order: Sequence[Loop]) -> list[Loop]:
    if not order or not has_a_result(order[0]):
        return []
    first = order[0]
    noise = progress.noise if (progress := progress_of(first)) else 0
    return [x for x in order if _proof(x) == _proof(first) and _score(x) - _score(first) <= noise]


def _evidence(attempt: Loop) -> tuple[int, Decimal]:
    return _proof(attempt), _score(attempt)


def _proof(attempt: Loop) -> int:
    """Lower is better, as with the score."""
    if progress_of(attempt) and has_a_result(attempt) and _size(attempt):
        # Each tick that was kept has been proved, so only the number tells these apart.
        return 0
    if isinstance(attempt.state, Done) and _size(attempt):
        return 0 if attempt.is_verified else 1
    return 2 if has_a_result(attempt) else 3


def _score(attempt: Loop) -> Decimal:
    if progress := progress_of(attempt):
        return progress.metric.gain(progress.best, progress.start.value)
    if attempt.check is None or attempt.check.passed:
        return Decimal(0)
    return Decimal(attempt.check.failing or "Infinity")


def _tree(attempt: Loop) -> str:
    assert attempt.checkpoint
    return attempt.checkpoint.tree


def _size(attempt: Loop) -> int:
    assert attempt.checkpoint
    stat = attempt.checkpoint.stat
    return stat.files + stat.added + stat.removed
