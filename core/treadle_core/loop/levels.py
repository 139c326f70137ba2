"""How much review a change needs. Only what Treadle saw counts, never what the agent declares."""

from typing import Literal, NamedTuple

Level = Literal["none", "light", "full", "operator"]
Floor = Literal["none", "light", "full"]

LARGE_LINES = 400
LARGE_FILES = 20
REVIEWERS: dict[Floor, int] = {"none": 0, "light": 1, "full": 3}


class Risk(NamedTuple):
    ships: bool
    has_check: bool
    lines: int
    files: int
    touches_dependencies: bool
    touches_sensitive: bool
    # Protected paths beyond lines added to tests, or what governs Treadle itself.
    touches_protected: bool


class ReviewLevel(NamedTuple):
    name: Level
    # An operator's approval comes on top of these, and never in their place.
    reviewers: int


def review_level(risk: Risk, floor: Floor) -> ReviewLevel:
    is_risky = (
        not risk.has_check
        or risk.lines > LARGE_LINES
        or risk.files > LARGE_FILES
        or risk.touches_dependencies
        or risk.touches_sensitive
    )
    earned: Floor = "none" if not risk.ships else "full" if is_risky else "light"
    by_agents = higher(earned, floor)
    return ReviewLevel("operator" if risk.touches_protected else by_agents, REVIEWERS[by_agents])


def higher(one: Floor, other: Floor) -> Floor:
    return one if REVIEWERS[one] >= REVIEWERS[other] else other
