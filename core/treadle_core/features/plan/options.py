"""The steps that a request brings."""

from treadle_core.config.schema import Config
from treadle_core.engine.plan import with_its_usual_tests
from treadle_core.engine.request import Planning, Request, RequestPart
from treadle_core.errors import Refused
from treadle_core.features.metric.options import MetricOptions
from treadle_core.loop.spec import Spec
from treadle_core.text import one_line
from treadle_core.workspace.shell_scripts import all_of, means_none
from .state import (
    MAX_CHECK_CHARACTERS,
    MAX_STEPS,
    MAX_TITLE_CHARACTERS,
    TOO_LONG,
    AcceptanceTest,
    PlanSpec,
    Step,
)


class PlanOptions(RequestPart):
    steps: tuple[Step, ...] = ()
    acceptance_tests: tuple[AcceptanceTest, ...] = ()

    def check(self, request: Request, config: Config) -> None:
        if len(self.steps) > MAX_STEPS:
            many = f"That plan has {len(self.steps):,} steps, and {MAX_STEPS} is the most."
            raise Refused(f"{many} Split it into several loops.", about="steps")
        if request[MetricOptions].metric and any(step.check for step in self.steps):
            why = "A loop with --metric has no steps, so the checks of these tasks would not run."
            raise Refused(f"{why} Give them as its --check.", about="steps")
        if any(len(step.check or "") > MAX_CHECK_CHARACTERS for step in self.steps):
            raise Refused(TOO_LONG, about="steps")

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        """A metric loop ends by its number, and has no use for steps."""
        is_measured = planning.request[MetricOptions].metric is not None
        if is_measured or not (self.steps or self.acceptance_tests):
            return spec
        steps = tuple(s.but(title=one_line(s.title, MAX_TITLE_CHARACTERS)) for s in self.steps)
        plan = PlanSpec(steps=steps, acceptance_tests=self.acceptance_tests)
        if spec.check is None and plan.checks:
            spec = spec.but(check=all_of(plan.checks, stops_early=True))
            plan = plan.but(has_a_joined_check=True)
        has_none = means_none(planning.request.check)
        spec = with_its_usual_tests(spec) if steps and not has_none else spec
        return spec.but(has_own_check=spec.has_own_check and not steps).having(plan)
