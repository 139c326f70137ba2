"""Reads a `prd.json` as a goal and its steps."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator

from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from .check_labels import check_line, is_a_key_of_a_check, labels_a_command
from .state import Step
from .typed_checks import read_check, step_with

_DONE = {"done", "complete", "completed"}
_DROPPED = {
    *("cancelled", "canceled", "wontfix", "wontdo", "obsolete"),
    *("deferred", "dropped", "skip", "skipped"),
}
_PRIORITIES = ("critical", "high", "medium", "low")


class _Described(BaseModel, extra="allow"):
    description: str = ""

    @model_validator(mode="before")
    @classmethod
    def _in_any_letter_case(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        names = (*cls.model_fields, "acceptanceCriteria", "steps", "checks", "userStories", "tasks")
        known = {name.lower(): name for name in names}
        return {known.get(key.lower(), key): value for key, value in given.items()}

    @property
    def remarks(self) -> list[str]:
        """Whatever else its author wrote down, under keys of their own."""
        others = (self.model_extra or {}).items()
        return [
            f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in others
            if value not in (None, "", [], {})
        ]


class _Story(_Described):
    title: str = ""
    criteria: list[str] = Field([], validation_alias=AliasChoices("acceptanceCriteria", "steps"))
    notes: str | None = None
    priority: float = math.inf
    passes: bool | None = False
    check: str | list[str] | None = None
    checks: list[str] = []

    @field_validator("criteria", "checks", mode="before")
    @classmethod
    def _as_a_list(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given or []

    @field_validator("priority", mode="before")
    @classmethod
    def _as_a_number(cls, given: object) -> object:
        if isinstance(given, str):
            word = given.strip().lower()
            return _PRIORITIES.index(word) if word in _PRIORITIES else word.removeprefix("p")
        return math.inf if given is None else given

    @property
    def is_done(self) -> bool:
        others = (self.model_extra or {}).items()
        said = [one if key.lower() == "status" else key * (one is True) for key, one in others]
        words = {re.sub("[^a-z]", "", str(one).lower()) for one in said}
        is_met = self.passes if "passes" in self.model_fields_set else words & _DONE
        return bool(is_met or words & _DROPPED)

    @property
    def step(self) -> Step:
        _refuse_a_stray_check([self.model_extra, self.criteria, self.notes, self.description])
        own = self.check if isinstance(self.check, list) else [self.check or ""]
        typed = map(str.strip, [*own, *self.checks])
        checks = [*filter(None, map(read_check, typed))]
        return step_with(self.title or self.description, checks)

    def __str__(self) -> str:
        lines = [self.title and f"## {self.title}", self.description, self.notes, *self.remarks]
        return "\n".join(filter(None, [*lines, *(f"- {one}" for one in self.criteria)]))


class _Prd(_Described):
    stories: list[_Story] = Field(validation_alias=AliasChoices("userStories", "stories", "tasks"))


def read_prd(text: str) -> tuple[str, tuple[Step, ...]]:
    """The goal, and a step for each story that does not pass yet. Raises `ValueError`."""
    json.loads(text, object_pairs_hook=_refuse_a_repeated_key)
    try:
        if text.lstrip().startswith("["):
            prd = _Prd.model_validate({"stories": TypeAdapter(list[_Story]).validate_json(text)})
        else:
            prd = _Prd.model_validate_json(text)
    except ValidationError as error:
        raise ValueError(_first_fault(error)) from None
    stories = sorted((one for one in prd.stories if not one.is_done), key=lambda one: one.priority)
    if not stories:
        raise ValueError("it has no story that is still to be done")
    if not all((one.title or one.description).strip() for one in stories):
        raise ValueError("each story needs a title or a description")
    if {"check", "checks"} & {key.lower() for key in prd.model_extra or {}}:
        raise ValueError("a check belongs in a story, or after --check")
    for key in prd.model_extra or {}:
        if limit := re.fullmatch(r"max[ _-]?(cost|ticks)(_?usd)?", key.lower()):
            raise ValueError(f"`{key}` sets no limit here. Give it as --max-{limit[1]}")
    _refuse_a_stray_check([prd.model_extra, prd.description])
    parts = [prd.description, *map(str, stories), *prd.remarks]
    return "\n\n".join(filter(None, parts)), tuple(story.step for story in stories)


def _refuse_a_stray_check(value: object) -> None:
    for stray in _like_checks(value, ""):
        fix = "Put a command under a story's own `check`"
        raise ValueError(f"“{stray[:100]}” may be meant as a check. {fix}")


def _like_checks(value: object, key: str) -> Iterator[str]:
    """At any depth."""
    if value and is_a_key_of_a_check(key):
        yield key
    elif isinstance(value, dict):
        for name, one in value.items():
            yield from _like_checks(one, name)
    elif isinstance(value, list):
        for one in value:
            yield from _like_checks(one, key)
    elif isinstance(value, str):
        yield from filter(check_line, map(str.strip, value.split("\n")))
        if labels_a_command(key, value):
            yield key


def _refuse_a_repeated_key(pairs: list[tuple[str, object]]) -> None:
    for key, times in Counter(key.lower() for key, _ in pairs).items():
        if times > 1:
            raise ValueError(f"`{key}` is there twice in one place")


def _first_fault(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "missing":
        return "it needs a list of stories under `userStories`"
    numbers = [f"story {one + 1}" for one in first["loc"] if isinstance(one, int)]
    keys = [f"`{one}`" for one in first["loc"] if isinstance(one, str)]
    place = " of ".join([*keys[-1:], *numbers[:1]])
    if first["type"].startswith("bool"):
        return f"{place} must be true or false"
    return first["msg"].replace("Input", place or "it", 1)
