"""The options that ask for a race, and who is to run in it."""

from itertools import cycle, islice
from typing import Annotated

from treadle_core.config.schema import Config
from treadle_core.engine.projects import choose_agent
from treadle_core.engine.request import Planning, Request, RequestPart, names_in
from treadle_core.errors import Refused
from treadle_core.features.metric.options import MetricOptions
from treadle_core.loop.spec import Spec
from treadle_core.options import Option
from treadle_core.units import parse_count
from .state import MAX_ENTRANTS, MAX_ROUNDS, AgentChoice, RacePlan, RaceSpec


class RaceOptions(RequestPart):
    race: Annotated[
        int | None,
        Option(
            "race", "N", "Run N attempts on one budget. --agent and --model take a,b", parse_count
        ),
    ] = None
    rounds: Annotated[
        int | None,
        Option("rounds", "N", "Race this many times, each from the best so far", parse_count),
    ] = None

    def check(self, request: Request, config: Config) -> None:
        size = self.race or 1
        if size > MAX_ENTRANTS or (self.rounds or 1) > MAX_ROUNDS:
            option, most = ("race", MAX_ENTRANTS) if size > MAX_ENTRANTS else ("rounds", MAX_ROUNDS)
            raise Refused(f"--{option} is above its ceiling of {most}. Lower it.", about=option)
        if self.race == 1 or (self.rounds and not self.race):
            raise Refused("A race needs --race N, with at least 2 attempts.", about="race")
        for option, given in (("agent", request.agent), ("model", request.model)):
            if (many := len(names_in(given))) > size:
                needs = f"so it needs --race {many} or more"
                raise Refused(f"--{option} names {many}, {needs}.", about=option)
        for agent in names_in(request.agent):
            choose_agent(agent, None, None, config)

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        """The lists of agents and models each repeat as far as needed."""
        if self.race is None:
            return spec
        request, metric = planning.request, planning.request[MetricOptions].metric
        if not (spec.check or metric):
            needs = "so it needs --check or --metric"
            raise Refused(f"Nothing unproved wins a race, {needs}.", about="check")
        asked = zip(cycle(names_in(request.agent)), cycle(names_in(request.model)), strict=False)
        chosen = (choose_agent(*pair, planning.project, planning.settings.config) for pair in asked)
        entrants = tuple(AgentChoice(agent=a, model=m) for a, m in islice(chosen, self.race))
        is_ranked = bool(metric or self.rounds)
        plan = RacePlan(entrants=entrants, rounds=self.rounds or 1, is_ranked=is_ranked)
        return spec.having(RaceSpec(plan=plan))
