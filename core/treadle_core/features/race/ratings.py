"""Rates agents and models by how they have done against each other in races."""

from collections import Counter
from collections.abc import Iterable

from treadle_core.frozen import Frozen
from .state import AgentChoice, Standings


class Rating(Frozen):
    entrant: AgentChoice
    skill: float
    # One standard deviation of the skill.
    doubt: float
    races: int


def ratings(races: Iterable[Standings]) -> list[Rating]:
    """From the oldest race on. Whoever is surest to be good comes first."""
    # Imported here, because only a digest needs it.
    from openskill.models import PlackettLuce, PlackettLuceRating

    model, played = PlackettLuce(), Counter[AgentChoice]()
    known: dict[AgentChoice, PlackettLuceRating] = {}
    for game in (game for game in map(_game, races) if len(game) > 1):
        teams = [[known.get(entrant) or model.rating()] for entrant in game]
        rated = model.rate(teams, ranks=[*game.values()])
        known |= {entrant: team[0] for entrant, team in zip(game, rated, strict=True)}
        played.update(game.keys())
    return [
        Rating(entrant=entrant, skill=rating.mu, doubt=rating.sigma, races=played[entrant])
        for entrant, rating in sorted(known.items(), key=lambda item: -item[1].ordinal())
    ]


def _game(race: Standings) -> dict[AgentChoice, float]:
    """One with several attempts has the mean of their ranks, not the luckiest."""
    ranks = list(zip(race.rows, race.ranks, strict=False))
    if not any(row.is_proved for row, _ in ranks):
        return {}
    attempts = Counter(row.entrant for row, _ in ranks)
    return {
        entrant: sum(rank for row, rank in ranks if row.entrant == entrant) / many
        for entrant, many in attempts.items()
    }
