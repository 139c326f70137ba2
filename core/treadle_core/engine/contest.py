"""What a request asks of a search: its metric, and who is to race."""

from treadle_core.engine.request import Request
from treadle_core.loop.metrics import Metric
from treadle_core.loop.race.field import MAX_ENTRANTS, MAX_ROUNDS, Entrant, Field
from treadle_core.refusal import Refused


def metric_of(request: Request) -> Metric | None:
    if request.metric is None:
        if request.minimize or request.maximize or request.target is not None:
            raise Refused("--minimize, --maximize and --target need --metric CMD.", about="metric")
        return None
    if request.minimize == request.maximize:
        raise Refused("--metric needs one of --minimize and --maximize.", about="metric")
    return Metric(command=request.metric, minimize=request.minimize, target=request.target)


def pairings(request: Request) -> list[tuple[str | None, str | None]]:
    """The agent and the model of each attempt, where given. Each list repeats as far as needed."""
    size = request.race or 1
    if size > MAX_ENTRANTS or (request.rounds or 1) > MAX_ROUNDS:
        option, most = ("race", MAX_ENTRANTS) if size > MAX_ENTRANTS else ("rounds", MAX_ROUNDS)
        raise Refused(f"--{option} is above its ceiling of {most}. Lower it.", about=option)
    if request.race == 1 or (request.rounds and not request.race):
        raise Refused("A race needs --race N, with at least 2 attempts.", about="race")
    agents, models = _listed("agent", request.agent, size), _listed("model", request.model, size)
    return [(agents[place % len(agents)], models[place % len(models)]) for place in range(size)]


def field_of(request: Request, entrants: list[Entrant], check: str | None) -> Field | None:
    if request.race is None:
        return None
    if not (check or request.metric):
        raise Refused(
            "Nothing unproved wins a race, so it needs --check or --metric.", about="check"
        )
    is_ranked = bool(request.metric or request.rounds)
    return Field(entrants=tuple(entrants), rounds=request.rounds or 1, is_ranked=is_ranked)


def _listed(option: str, given: str | None, size: int) -> list[str | None]:
    names = [name.strip() or None for name in (given or "").split(",")]
    if len(names) > size:
        raise Refused(
            f"--{option} names {len(names)}, so it needs --race {len(names)} or more.", about=option
        )
    return names
