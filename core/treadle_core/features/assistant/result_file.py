"""What the assistant hands back, through a tool or in the result file."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, model_validator

from treadle_core.features.plan.state import MAX_CHECK_CHARACTERS, MAX_STEPS
from treadle_core.workspace.shell_scripts import all_of, strict

Words = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")
]
Command = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=MAX_CHECK_CHARACTERS, pattern=r"^[^\x00]*$"
    ),
]
_KEYS_OF_A_CHECK = ("check", "checks", "command", "cmd", "test", "verify")
_IN_MARKDOWN = re.compile(r"(?s)\A\s*(?:```\w*\n(.*)```|`([^`]*)`)\s*\Z")


class _WithACheck(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _under_any_likely_key(cls, given: object) -> object:
        """A key that is not known would be passed over, and its check with it."""
        if not isinstance(given, dict):
            return given
        values = [given[key] for key in given if str(key).lower() in _KEYS_OF_A_CHECK]
        checks = [
            one for value in values for one in (value if isinstance(value, list) else [value])
        ]
        if not all(isinstance(one, str | None) for one in checks):
            raise ValueError("a check must be a shell command")
        commands = (strict(_IN_MARKDOWN.sub(r"\1\2", one)) for one in checks if one)
        return {**given, "check": all_of(commands, stops_early=True) or None}


class DraftStep(_WithACheck):
    title: Words = Field(description="What is true once it is done, in one line")
    check: Command | None = Field(None, description="Fails now, and exits with 0 once it is done")


class Propose(_WithACheck):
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

    @model_validator(mode="before")
    @classmethod
    def _also_as_a_bare_proposal(cls, given: object) -> object:
        if isinstance(given, dict) and given.keys() & {"goal", "steps"}:
            return {"proposal": given, **given}
        return given
