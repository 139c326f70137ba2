"""The option that asks for a plan."""

from typing import Annotated

from pydantic import Field

from treadle_core.engine.request import Planning, RequestPart
from treadle_core.loop.spec import Spec
from treadle_core.options import Option
from .state import Asked, AssistantSpec

# The spec has these already.
_NOT_KEPT = {"goal", "quoted", "attachments", "plan", "is_a_question", "is_project_guessed"}


class AssistantOptions(RequestPart):
    wants_a_plan: Annotated[
        bool, Option("plan", "", "Have a plan drafted, and agree to it before work starts")
    ] = Field(False, alias="plan")
    is_a_question: bool = False
    is_project_guessed: bool = False

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        if not (self.wants_a_plan or self.is_a_question):
            return spec
        given = planning.request.but(attachments=()).model_dump(mode="json")
        options = {key: value for key, value in given.items() if value and key not in _NOT_KEPT}
        if self.is_project_guessed:
            options = {key: one for key, one in options.items() if key not in ("project", "folder")}
        asked = Asked(text=spec.goal, options=options, wants_a_plan=self.wants_a_plan)
        return spec.having(AssistantSpec(asked=asked))
