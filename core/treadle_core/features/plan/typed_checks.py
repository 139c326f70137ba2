"""From a step's checks as a person typed them to the one command that is run."""

import re

from treadle_core.errors import Refused
from treadle_core.text import as_in_a_shell
from treadle_core.workspace.shell_scripts import all_of, strict
from .state import MAX_CHECK_CHARACTERS, TOO_LONG, Step

_CODE_SPAN = re.compile(r"(?i)(?:run:? )?(`+) ?(.*?) ?\1")
_IN_BOLD = re.compile(r"\A(\*\*?|__?)([^*_].*)\1\Z")
_BOLD_WORDS = re.compile(r"(?<!\S)\*\*(\w[^*]*)(?<=\S)\*\*")
_IN_QUOTES = re.compile(r""""([^"]*)"|'([^']*)'""")
# Any other words after a command may ask for more than its exit status.
_THAT_IT_PASSES = re.compile(
    r"(?i)[ (]*((must|should|has to) )?"
    r"(pass(es)?|succeeds?|(is|be) green|exits? (with )?0)?[ .)*_]*"
)
_NEVER_FAILS = re.compile(r""".*\|\| *echo( ([\w !.:-]*|"[^"]*"|'[^']*'))?""")
_IN_WORDS = re.compile(r"(?i)(make sure|(ensure|verify|confirm) (that|the)|that|the|it|all) \w+ \w")
_NO_CHECK = ("none", "n/a", "-", "—", "manual", "manually", "by hand", "tbd", "todo")


def step_with(title: str, checks: list[str]) -> Step:
    commands = (check for check in checks if check.lower() not in _NO_CHECK)
    return Step(
        title=_BOLD_WORDS.sub(r"\1", title), check=all_of(commands, stops_early=True) or None
    )


def read_check(typed: str) -> str:
    if len(command := _command(typed)) > MAX_CHECK_CHARACTERS:
        raise Refused(TOO_LONG, about="steps")
    if limit := re.search(r" --max-(cost|ticks)[ =]\S+$", command):
        why = f"{limit[0].strip()} would be part of the check, and set no limit"
        raise Refused(f"{why}. Give it as an option of the loop.", about="steps")
    if _IN_WORDS.match(command):
        why = f"“{command[:100]}” is no shell command"
        raise Refused(f"{why}. Without `check:` before it, a reviewer judges that.", about="steps")
    if _NEVER_FAILS.fullmatch(command):
        why = "A check is judged by its exit status, and `|| echo` makes that 0"
        raise Refused(f"{why}. Leave it out of: {command[:200]}", about="steps")
    if re.search(r"(?<![&\\])&$", command):
        why = "A command that is put in the background always passes"
        raise Refused(f"{why}. Leave the last `&` out of: {command[:200]}", about="steps")
    return strict(command.removeprefix("$ "))


def _command(typed: str) -> str:
    """A fenced one begins with a line break, and so keeps its backticks and quotes."""
    command = _IN_BOLD.sub(r"\2", as_in_a_shell(typed.replace("\r\n", "\n")))
    if span := _CODE_SPAN.match(command):
        if "`" in command[span.end() :]:
            raise Refused(f"Give each command a `check:` line of its own: {command[:200]}")
        if not _THAT_IT_PASSES.fullmatch(words := command[span.end() :]):
            raise Refused(
                f"A check passes if it exits with 0, so “{words.strip()[:100]}” would not count. "
                "Make that part of the command, or put it above as a note.",
                about="steps",
            )
        return span[2]
    quoted = _IN_QUOTES.fullmatch(command)
    return (quoted[1] or quoted[2] or "") if quoted else command
