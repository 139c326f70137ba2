"""The option that asks for a change to be shipped."""

from typing import Annotated

from treadle_core.engine.request import Planning, RequestPart
from treadle_core.errors import Refused
from treadle_core.forges.target import find_target, forge_of
from treadle_core.loop.spec import Spec
from treadle_core.options import Option
from .state import ShippingSpec


class ShippingOptions(RequestPart):
    ship: Annotated[
        bool, Option("ship", "", "Push the branch, and open and follow a pull request")
    ] = False

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        request, settings, project, git = planning
        if not self.ship:
            return spec
        if project is None:
            raise Refused("--ship needs a project, and this loop has none. Give --project NAME.")
        target = find_target(project, request.base or project.base, git, forge_of(settings))
        return spec.having(ShippingSpec(target=target))
