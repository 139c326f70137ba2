"""Steps as people write them: a Markdown task list."""

import re
import textwrap
from collections.abc import Container, Iterable
from typing import NamedTuple

from treadle_core.errors import Refused
from .check_labels import BULLET, check_line, has_a_check, has_a_command_to_check, may_have_a_check
from .markdown_lines import Line, lines_of
from .state import Step
from .task_checks import fits_on_a_line, step_of

_TASK = re.compile(
    rf"""(?ix) (?P<bullet>(?: (?:{BULLET}|[–—]|\#+|[a-z][.)]) [ \t]* ){{0,3}})
    (?: \\?\[ \ *+ (?P<mark>[x✓✔✅]?+[^\w\]\\]?) \ * \\?] (?![(:]) | (?P<glyph>[☐☑☒]) )
    \s* (?P<title>.*)"""
)
_TICKS = ("x", "X", "✓", "✔", "✅", "☑", "☒")
_UNBROKEN_LINES = re.compile(r"(?i)\[ ?\][^`]{0,300}?\\n(\\t|[ *-])*checks?:")
_STRUCK_OUT = re.compile(r"~~[^~]+~~")
# At the margin, these end a task. Other text directly below a task's line is part of it.
_NEW_BLOCK = re.compile(rf"{BULLET} |#+ |---|\*\*")
_HEADING = re.compile(r"#+ |\*\*.*\*\*:?$|[^:]{,40}:$")
_NOT_TO_BE_DONE = re.compile(
    r"""(?ix) \b( (out[ -]of|outside|beyond|not[ ](in|for|part[ ]of))[ -](the[ ])?(scope|this)
        | non-?goals? | (won.?t|do[ ]not|don.t|not)[ ](do|doing|fix|now|yet|planned) )\b
    | ^\W*(for[ ]|maybe[ ])?
        (later|future([ ]\w+)?|some[ ]?day|deferred|postponed|parked|icebox|nice[ -]to[ -]haves?)
        \W*($|[(:—–])"""
)


class _Task(NamedTuple):
    indent: int
    mark: str
    is_ticked: bool
    title: str
    below: list[Line]


def steps_in(markdown: str) -> tuple[Step, ...]:
    """Its tasks that are not ticked off."""
    return _steps(_tasks_in([*lines_of(markdown)]))


def steps_typed(text: str) -> tuple[Step, ...]:
    """In a goal, or a reply to a plan. It may quote a list that is all done."""
    return steps_in(text) if has_an_open_task(text) else steps_if_checked(text)


def steps_if_checked(text: str) -> tuple[Step, ...]:
    """A question may quote a list of to-dos. Only a check makes that a plan."""
    lines = [*lines_of(text)]
    if any(_UNBROKEN_LINES.search(line.text) for line in lines if not line.is_code):
        why = "That task list has “\\n” where its lines should end"
        raise Refused(f"{why}. Type real line breaks, or use --file.", about="goal")
    has_a_task = any(map(_task, lines))
    if not any(map(may_have_a_check if has_a_task else has_a_command_to_check, lines)):
        return ()
    steps = _steps(_tasks_in(lines))
    return steps if any(step.check for step in steps) else ()


def ticked_in(text: str) -> set[str]:
    """The names of its tasks that are ticked or struck out."""
    tasks = filter(None, map(_task, lines_of(text)))
    return {Step(title=task.title.strip("~")).name for task in tasks if task.is_ticked}


def without_tasks(text: str, names: Container[str]) -> str:
    """Each goes with its notes and checks."""
    kept, dropped = list[str](), None
    for row in text.split("\n"):
        line = next(lines_of(row), None)
        if line and (task := _task(line)):
            title = re.sub(r"(?i)[ (—-]*check:.*", "", task.title)
            dropped = task if Step(title=title).name in names else None
        elif line and dropped and line.indent <= dropped.indent and not check_line(line.text):
            dropped = None
        kept += [] if dropped and line else [row]
    return "\n".join(kept).strip()


def has_an_open_task(text: str) -> bool:
    return any(not task.is_ticked for task in filter(None, map(_task, lines_of(text))))


def steps_in_lines(text: str, known_titles: Container[str] = ()) -> tuple[Step, ...]:
    """For a text that holds nothing else, so that a line needs no box to be a step."""
    tasks = _tasks_in([*map(_boxed, lines_of(text))])
    for line in (line for task in tasks for line in task.below):
        if not (line.is_code or check_line(line.text)):
            fix = f"Put “{line.text[:100]}” in the goal."
            raise Refused(f"A step has a title and checks. {fix}", about="steps")
    return _steps(tasks, known_titles)


def as_task_list(steps: Iterable[Step]) -> str:
    return "\n".join(f"- [ ] {step.title}{_below(step.check)}" for step in steps)


def _below(check: str | None) -> str:
    if check is None or fits_on_a_line(check):
        return f"\n  check: {check}" if check else ""
    fence = "```" + max(re.findall("`{3,}", check), key=len, default="")
    return textwrap.indent(f"\ncheck:\n{fence}\n{check}\n{fence}", "  ")


def _boxed(line: Line) -> Line:
    if check_line(line.text) or line.is_code:
        return line._replace(follows_a_blank=False)
    if line.indent or _task(line):
        return line
    return line._replace(text=re.sub(rf"^({BULLET} +)?", "[ ] ", line.text))


def _steps(tasks: list[_Task], known_titles: Container[str] = ()) -> tuple[Step, ...]:
    tasks = [task for task in tasks if task.title or task.below]
    if tasks and all(task.is_ticked for task in tasks):
        raise Refused("Every task of that list is ticked, so there is nothing to do.")
    for task in (task for task in tasks if not task.is_ticked and _STRUCK_OUT.match(task.title)):
        fix = "Tick it, or delete what is struck out."
        raise Refused(f"The task “{task.title[:100]}” is partly struck out. {fix}", about="steps")
    for task in (task for task in tasks if task.mark == "-" and not task.is_ticked):
        why = f"“[{task.mark}] {task.title[:100]}” may mean dropped or under way."
        raise Refused(f"{why} Tick it, or clear its box.", about="steps")
    return tuple(step_of(one.title, one.below, known_titles) for one in tasks if not one.is_ticked)


def _task(line: Line) -> _Task | None:
    if line.is_code or not (found := _TASK.match(line.text)):
        return None
    mark = (found["mark"] or found["glyph"] or "").strip()
    is_ticked = mark.startswith(_TICKS) or bool(_STRUCK_OUT.fullmatch(found["title"]))
    # With no bullet before it, "[+] Connected" is a line of a log.
    is_a_box = found["bullet"] or found["glyph"] or mark.lower() in ("", "x")
    return _Task(line.indent, mark, is_ticked, found["title"], []) if is_a_box else None


def _tasks_in(lines: list[Line]) -> list[_Task]:
    """A line belongs to the innermost task that it is indented under."""
    _refuse_what_is_out_of_scope(lines)
    tasks, around, strays = list[_Task](), list[_Task](), list[Line]()
    indents_its_checks = any(line.indent and check_line(line.text) for line in lines)
    for line in lines:
        outer = [task for task in around if task.indent < line.indent]
        is_a_check = not line.is_code and check_line(line.text)
        goes_on = not (line.follows_a_blank or _NEW_BLOCK.match(line.text))
        if task := _task(line):
            is_dropped = any(_STRUCK_OUT.fullmatch(one.title) for one in outer)
            tasks.append(task._replace(is_ticked=True) if is_dropped else task)
            around = [*outer, task]
        elif is_a_check and indents_its_checks and not outer and around and around[0].is_ticked:
            strays.append(line)
        elif outer or (around and is_a_check and not line.follows_a_blank):
            (outer[-1] if outer else around[0]).below.append(line)
        elif around and (line.is_code or goes_on):
            around[-1].below.append(line)
        else:
            around = []
            strays += [line] if has_a_check(line) else []
    for row in (row.lstrip(" \t>") for line in lines for row in line.swallowed):
        if _task(Line(0, row, follows_a_blank=False)):
            raise Refused(f"Close the code fence or comment above “{row[:100]}”.", about="steps")
    for stray in (one for one in strays if tasks or has_a_command_to_check(one)):
        if stray.text.startswith("|"):
            fix = "Begin each task with `- [ ]`, and put `check:` and its command below it."
            raise Refused(f"A table belongs to no task, and is no task list. {fix}", about="steps")
        fix = "Indent it below a line that begins with `- [ ]`, or give it as the loop's --check."
        raise Refused(f"“{stray.text[:100]}” belongs to no task. {fix}", about="steps")
    return tasks


def _refuse_what_is_out_of_scope(lines: list[Line]) -> None:
    heading = ""
    for line in (one for one in lines if not one.is_code):
        if (task := _task(line)) and not task.is_ticked and _NOT_TO_BE_DONE.search(heading):
            why = f"The task “{task.title[:100]}” would be done, though it is under “{heading}”."
            fix = "Make it a plain bullet with no check, or reword the heading."
            raise Refused(f"{why} {fix}", about="steps")
        if not (task or line.indent or check_line(line.text)) and _HEADING.match(line.text):
            heading = line.text.strip("#*: ")
