"""Steps as people write them: a Markdown task list, or a `prd.json`."""

import re
from collections.abc import Iterable

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError

from treadle_core.text import as_in_a_shell
from .state import Step

_FENCED = re.compile(r"(?ms)^ *(```|~~~).*?^ *\1")
_BULLET = r"(?:[-*+•]|\d+[.)])"
_TASK = re.compile(rf"(?m)^[ \t]*{_BULLET} +\[([ xX]?)] +(\S.*(?:\n[ \t]+(?!{_BULLET} +\[)\S.*)*)")
_CHECK = re.compile(
    rf"(?im)(?:^[ \t]+(?:{_BULLET} +)?check: *(?P<line>\S.*)"
    r"|[ —–,;.(-]+check: *(?P<inline>`+.+`)[ ).]*$)"
)


def steps_in(markdown: str) -> tuple[Step, ...]:
    """Its tasks that are not ticked off."""
    tasks = _TASK.findall(_FENCED.sub("", markdown.replace("\r\n", "\n")))
    return tuple(_step(text) for box, text in tasks if not box.strip())


def steps_in_lines(text: str) -> tuple[Step, ...]:
    """For a text that holds nothing else, so that a line needs no box to be a step."""
    indented = re.sub(r"(?im)^(?=check:)", "  ", text)
    return steps_in(re.sub(rf"(?m)^(?=\S)(?:{_BULLET} +)?+(?!\[[ xX]?] )", "- [ ] ", indented))


def as_task_list(steps: Iterable[Step]) -> str:
    return "\n".join(
        f"- [ ] {step.title}" + (f"\n  check: {step.check}" if step.check else "") for step in steps
    )


def _step(text: str) -> Step:
    if (found := _CHECK.search(text)) is None:
        return Step(title=text.partition("\n")[0].strip())
    check = re.sub(r"\A(`+) ?(.*?) ?\1\Z", r"\2", (found["line"] or found["inline"]).strip())
    return Step(title=text[: found.start()].partition("\n")[0].strip(), check=as_in_a_shell(check))


class _Story(BaseModel):
    title: str = ""
    description: str = ""
    criteria: list[str] = Field([], validation_alias=AliasChoices("acceptanceCriteria", "steps"))
    priority: float = 0
    passes: bool = False
    check: str | None = None

    def __str__(self) -> str:
        lines = [self.title and f"## {self.title}", self.description]
        return "\n".join(filter(None, [*lines, *(f"- {one}" for one in self.criteria)]))


class _Prd(BaseModel):
    description: str = ""
    stories: list[_Story] = Field(validation_alias=AliasChoices("userStories", "stories", "tasks"))


def read_prd(text: str) -> tuple[str, tuple[Step, ...]]:
    """The goal, and a step for each story that does not pass yet. Raises `ValueError`."""
    try:
        if text.lstrip().startswith("["):
            prd = _Prd.model_validate({"stories": TypeAdapter(list[_Story]).validate_json(text)})
        else:
            prd = _Prd.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc'])) or 'it'}: {first['msg']}") from None
    stories = sorted((one for one in prd.stories if not one.passes), key=lambda one: one.priority)
    if not stories:
        raise ValueError("it has no story that is still to be done")
    if not all((one.title or one.description).strip() for one in stories):
        raise ValueError("each story needs a title or a description")
    steps = (Step(title=one.title or one.description, check=one.check or None) for one in stories)
    return "\n\n".join(filter(None, [prd.description, *map(str, stories)])), tuple(steps)
