"""The options that ask for a metric."""

from decimal import Decimal
from typing import Annotated

from treadle_core.config.schema import Config
from treadle_core.engine.request import Planning, Request, RequestPart
from treadle_core.errors import Refused
from treadle_core.loop.spec import Spec
from treadle_core.options import Option
from treadle_core.units import parse_number
from .state import Metric, MetricSpec


class MetricOptions(RequestPart):
    metric: Annotated[
        str | None,
        Option("metric", "CMD", "A command whose last line is a number. Only gains are kept"),
    ] = None
    minimize: Annotated[bool, Option("minimize", "", "A lower metric is better")] = False
    maximize: Annotated[bool, Option("maximize", "", "A higher metric is better")] = False
    target: Annotated[
        Decimal | None, Option("target", "X", "End when the metric reaches this", parse_number)
    ] = None

    def check(self, request: Request, config: Config) -> None:
        if self.metric is None and (self.minimize or self.maximize or self.target is not None):
            raise Refused("--minimize, --maximize and --target need --metric CMD.", about="metric")
        if self.metric is not None and self.minimize == self.maximize:
            raise Refused("--metric needs one of --minimize and --maximize.", about="metric")

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        if self.metric is None:
            return spec
        metric = Metric(command=self.metric, minimize=self.minimize, target=self.target)
        return spec.having(MetricSpec(metric=metric))
