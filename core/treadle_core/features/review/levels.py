"""How much review a change needs. Only what Treadle saw counts, never what the agent declares."""

from typing import Literal, NamedTuple

from treadle_core.loop.evidence import Diffstat
from treadle_core.loop.model import Loop

LevelName = Literal["none", "light", "full", "operator"]
MinReviewLevel = Literal["none", "light", "full"]

LARGE_LINES = 400
LARGE_FILES = 20
REVIEWERS: dict[MinReviewLevel, int] = {"none": 0, "light": 1, "full": 3}


class Risk(NamedTuple):
    ships: bool
    has_check: bool
    lines: int
    files: int
    touches_dependencies: bool
    touches_sensitive: bool
    # Old tests are broken or gone, or settings are changed.
    touches_protected: bool
    # Or steps that only a reviewer can judge.
    has_concerns: bool = False


class ReviewLevel(NamedTuple):
    name: LevelName
    # An operator's approval comes on top of these, and never in their place.
    reviewers: int
    # Otherwise it is only the second reader, without whom a loop may end.
    is_required: bool = True


def review_level(risk: Risk, floor: MinReviewLevel, *, second_reader: bool = False) -> ReviewLevel:
    is_risky = (
        not risk.has_check
        or risk.lines > LARGE_LINES
        or risk.files > LARGE_FILES
        or risk.touches_dependencies
        or risk.touches_sensitive
    )
    earned: MinReviewLevel = "none" if not risk.ships else "full" if is_risky else "light"
    required = higher(higher(earned, floor), "light" if risk.has_concerns else "none")
    by_agents = higher(required, "light" if second_reader else "none")
    name: LevelName = "operator" if risk.touches_protected else by_agents
    return ReviewLevel(name, REVIEWERS[by_agents], is_required=required != "none")


def higher(one: MinReviewLevel, other: MinReviewLevel) -> MinReviewLevel:
    return one if REVIEWERS[one] >= REVIEWERS[other] else other


def risk_of(loop: Loop) -> Risk:
    """As far as is known: some of it is seen only by the proof."""
    proof, stat = loop.proof, loop.checkpoint.stat if loop.checkpoint else Diffstat()
    return Risk(
        ships=loop.traits.is_published,
        has_check=loop.spec.check is not None,
        lines=stat.added + stat.removed,
        files=stat.files,
        touches_dependencies=bool(proof and proof.touches_dependencies),
        touches_sensitive=bool(proof and proof.touches_sensitive),
        touches_protected=bool(proof and proof.has_a_question),
        has_concerns=bool(proof and proof.concerns) or loop.traits.has_steps_to_judge,
    )
