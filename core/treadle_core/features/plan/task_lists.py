"""Steps as people write them: a Markdown task list, or a `prd.json`."""

import json
import math
import re
import textwrap
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError, model_validator

from treadle_core.errors import Refused
from treadle_core.text import as_in_a_shell
from treadle_core.workspace.shell_scripts import all_of, strict
from .state import MAX_CHECK_CHARACTERS, TOO_LONG, Step

# Stands for the line breaks of a fenced check, while the list is read line by line.
_BREAK = "\0"
_BULLET = r"(?:[-*+•]|\d+[.)])"
_LABEL = r"[*_]*checks?[*_]*:(?:[*_]+ )? *"
_HIDDEN = re.compile(
    rf"""(?ims)^(?P<fence> *(```|~~~)).*?^ *\2|<!--.*?-->|(?P<kept>{_LABEL}[^\n]*['"`”’{_BREAK}])"""
)
_TASK = re.compile(rf"(?i)\s*{_BULLET} *\[ *+([x✓✔✅]?+)[^\w\]]? *](?![(:]) *(\S.*)")
_CHECK = re.compile(
    rf"(?im)(?:\n[ \t]*(?:{_BULLET} +)?{_LABEL}(?P<line>\S.*)"
    rf"|[ —–,;.(-]+{_LABEL}(?P<inline>`+.+`|[\"“'‘].+[\"”'’])[ ).]*$)"
)
_FENCED_CHECK = re.compile(rf"(?ims)({_LABEL})\s*^[ \t]*(```|~~~)[^\n]*\n(.*?)^[ \t]*\2")
_NO_COMMAND = re.compile(rf"(?im)^[ \t]*(?:{_BULLET} +)?{_LABEL}[*_]*$")
_BARE_COMMAND = re.compile(rf"(?i)(?:[(—–]| -) *{_LABEL}[^)]")
_CONTINUATION = re.compile(r"(?m)^\s*(&&|\|\|)")
_CHECK_LINE = re.compile(rf"(?i)(\s*{_BULLET} +|\s*){_LABEL}")
_FENCE = re.compile(r"```|~~~")
# At the margin, these end a task. Other text directly below a task's line is part of it.
_NEW_BLOCK = re.compile(rf"{_BULLET} |#+ |---|\*\*")
_FIXED_SPACE = re.compile(r"[^\S\n\t]")
_STRUCK_OUT = re.compile(r"~~[^~]+~~\s*")
_USE_A_FENCE = "A command of several lines goes in one code fence below `check:`."
_CODE_SPAN = re.compile(r"(`+) ?(.*?) ?\1")
_IN_QUOTES = re.compile(r""""([^"]*)"|'([^']*)'""")


class _Task(NamedTuple):
    indent: int
    is_ticked: bool
    lines: list[str]


def steps_in(markdown: str) -> tuple[Step, ...]:
    """Its tasks that are not ticked off."""
    text = _FENCED_CHECK.sub(_on_one_line, _FIXED_SPACE.sub(" ", markdown.replace("\r\n", "\n")))
    tasks = _tasks_in(_HIDDEN.sub(r"\g<fence>\g<kept>", text))
    if tasks and all(task.is_ticked for task in tasks):
        raise Refused("Every task of that list is ticked, so there is nothing to do.")
    return tuple(_step("\n".join(task.lines)) for task in tasks if not task.is_ticked)


def steps_in_lines(text: str) -> tuple[Step, ...]:
    """For a text that holds nothing else, so that a line needs no box to be a step."""
    indented = re.sub(r"(?im)^(?=check:)", "  ", text)
    boxed = re.sub(rf"(?m)^(?=\S)(?>(?:{_BULLET} +)?)(?!\[[ xX]?] )", "- [ ] ", indented)
    for task in _tasks_in(_FENCED_CHECK.sub(_on_one_line, boxed)):
        if notes := [line for line in task.lines[1:] if not re.search(_LABEL, line, re.IGNORECASE)]:
            note = notes[0].strip()[:100]
            raise Refused(
                f"A step has a title and checks. Put “{note}” in the goal.", about="steps"
            )
    return steps_in(boxed)


def as_task_list(steps: Iterable[Step]) -> str:
    return "\n".join(
        f"- [ ] {step.title}" + (f"\n  check: {step.check}" if step.check else "") for step in steps
    )


def _tasks_in(text: str) -> list[_Task]:
    """A line belongs to the innermost task that it is indented under."""
    tasks, around, strays = list[_Task](), list[_Task](), list[str]()
    for above, line in pairwise(["", *text.split("\n")]):
        if not line.strip():
            continue
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        outer = [task for task in around if task.indent < indent]
        if found := _TASK.match(line):
            is_ticked = bool(found[1].strip() or _STRUCK_OUT.fullmatch(found[2]))
            tasks.append(_Task(indent, is_ticked, [found[2]]))
            around = [*outer, tasks[-1]]
        elif around and (indent or re.match(_LABEL, line, re.IGNORECASE)):
            (outer[-1] if outer else around[0]).lines.append(line)
        elif around and (_FENCE.match(line) or (above.strip() and not _NEW_BLOCK.match(line))):
            around[-1].lines.append(line)
        else:
            around = []
            strays += [line.strip()] if indent and _CHECK_LINE.match(line) else []
    if tasks and strays:
        fix = "Begin the line above it with `- [ ]`."
        raise Refused(f"“{strays[0][:100]}” belongs to no task. {fix}", about="steps")
    return tasks


def _on_one_line(fenced: re.Match[str]) -> str:
    lines = (line.removeprefix("$ ") for line in textwrap.dedent(fenced[3]).split("\n"))
    return f"{fenced[1]} {_BREAK}{_BREAK.join(lines)}"


def _step(text: str) -> Step:
    found = [*_CHECK.finditer(text)]
    title = text[: found[0].start() if found else None].partition("\n")[0].strip()
    if _STRUCK_OUT.match(title):
        fix = "Tick it, or delete what is struck out."
        raise Refused(f"The task “{title[:100]}” is partly struck out. {fix}", about="steps")
    if _NO_COMMAND.search(text):
        raise Refused(f"The task “{title[:100]}” needs its command on the same line as `check:`.")
    if _BARE_COMMAND.search(title):
        fix = "put the command after `check:` in backticks, at the end of the line"
        raise Refused(f"In the task “{title[:100]}”, {fix}.", about="steps")
    if found and (_CONTINUATION.search(text) or _has_text_below_a_check(text)):
        fix = f"{_USE_A_FENCE} A note goes above it."
        raise Refused(f"The check of “{title[:100]}” seems to go on below. {fix}", about="steps")
    try:
        checks = [_check(one["line"] or one["inline"]) for one in found]
    except ValueError as fault:
        hint = "" if _BREAK in text else f" {_USE_A_FENCE}"
        raise Refused(f"{fault}{hint}", about="steps") from None
    if not all(checks) or _BREAK in _CHECK.sub("", text):
        task = title.partition(_BREAK)[0].strip()[:100]
        raise Refused(f"In the task “{task}”, `check:` must begin a line and have a command.")
    return _step_with(title, checks)


def _step_with(title: str, checks: list[str]) -> Step:
    commands = (check for check in checks if check.lower() != "none")
    return Step(title=title, check=all_of(commands, stops_early=True) or None)


def _has_text_below_a_check(task: str) -> bool:
    """Other than more checks, or the next items of a list that the check is in."""
    lead = None
    for line in task.split("\n")[1:]:
        if check := _CHECK_LINE.match(line):
            lead = check[1]
        elif lead is not None and lead.strip() and line.startswith(lead):
            lead = None
        elif lead is not None:
            return True
    return False


def _check(typed: str) -> str:
    if len(command := _command(typed)) > MAX_CHECK_CHARACTERS:
        raise Refused(TOO_LONG, about="steps")
    return strict(command)


def _command(typed: str) -> str:
    command = as_in_a_shell(typed.strip().replace(_BREAK, "\n").replace("\r\n", "\n"))
    if span := _CODE_SPAN.match(command):
        if "`" in command[span.end() :]:
            raise Refused(f"Give each command a `check:` line of its own: {command[:200]}")
        return span[2]
    quoted = _IN_QUOTES.fullmatch(command)
    return (quoted[1] or quoted[2] or "") if quoted else command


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
            if value
        ]


class _Story(_Described):
    title: str = ""
    criteria: list[str] = Field([], validation_alias=AliasChoices("acceptanceCriteria", "steps"))
    notes: str | None = None
    priority: float = math.inf
    passes: bool = False
    check: str | None = None
    checks: list[str] = []

    @property
    def step(self) -> Step:
        checks = [*filter(None, map(_check, [self.check or "", *self.checks]))]
        return _step_with(self.title or self.description, checks)

    def __str__(self) -> str:
        lines = [self.title and f"## {self.title}", self.description, self.notes, *self.remarks]
        return "\n".join(filter(None, [*lines, *(f"- {one}" for one in self.criteria)]))


class _Prd(_Described):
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
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"{place}: {first['msg']}".removeprefix(": ")) from None
    stories = sorted((one for one in prd.stories if not one.passes), key=lambda one: one.priority)
    if not stories:
        raise ValueError("it has no story that is still to be done")
    if not all((one.title or one.description).strip() for one in stories):
        raise ValueError("each story needs a title or a description")
    if {"check", "checks"} & {key.lower() for key in prd.model_extra or {}}:
        raise ValueError("a check belongs in a story, or after --check")
    parts = [prd.description, *map(str, stories), *prd.remarks]
    return "\n\n".join(filter(None, parts)), tuple(story.step for story in stories)
