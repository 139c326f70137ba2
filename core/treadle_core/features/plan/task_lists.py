"""Steps as people write them: a Markdown task list."""

import re
import textwrap
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from treadle_core.errors import Refused
from .state import Step
from .typed_checks import read_check, step_with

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
    typed = ((one["line"] or one["inline"]).strip().replace(_BREAK, "\n") for one in found)
    try:
        checks = [*map(read_check, typed)]
    except ValueError as fault:
        hint = "" if _BREAK in text else f" {_USE_A_FENCE}"
        raise Refused(f"{fault}{hint}", about="steps") from None
    if not all(checks) or _BREAK in _CHECK.sub("", text):
        task = title.partition(_BREAK)[0].strip()[:100]
        raise Refused(f"In the task “{task}”, `check:` must begin a line and have a command.")
    return step_with(title, checks)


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
