"""What the assistant hands back, through a tool or in the result file."""

from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from treadle_core.features.plan.state import MAX_CHECK_CHARACTERS, MAX_STEPS
from treadle_core.workspace.shell_scripts import strict

Words = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")
]
Command = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=MAX_CHECK_CHARACTERS, pattern=r"^[^\x00]*$"
    ),
    AfterValidator(strict),
]


class DraftStep(BaseModel):
    title: Words = Field(description="What is true once it is done, in one line")
    check: Command | None = Field(None, description="Fails now, and exits with 0 once it is done")


class Propose(BaseModel):
    """Propose work to the operator, who decides whether it starts.

    Write its acceptance tests first. A second call replaces the first.
    """

    goal: Words | None = Field(None, description="All that the worker needs to know")
    project: str | None = None
    check: Command | None = Field(None, description="The whole test suite, to catch breakage")
    steps: list[DraftStep] = Field(default_factory=list, max_length=MAX_STEPS)
    max_cost: Decimal | None = Field(None, gt=0, description="Only if the operator names one")
    max_ticks: int | None = Field(None, gt=0, description="Only if the operator names one")


class AssistantResult(BaseModel):
    answer: str | None = None
    proposal: Propose | None = None
    project: str | None = None
