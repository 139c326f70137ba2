"""Makes one shell command of several, so that none of them can fail unseen."""

import re
import subprocess
from collections.abc import Iterable, Iterator

from treadle_core.sandbox.shell import SHELL
from treadle_core.text import one_line

# This passes over a command with `!` or `&&`, and has no effect on the left of a `&&`.
_STOP_AT_FAILURES = "set -e"
_STOP_IF_IT_FAILED = "[ $? = 0 ] || exit 1"
_BETWEEN_PARTS = re.compile(rf"\)(?: && |\n{re.escape(_STOP_IF_IT_FAILED)}\n)\(")
_CANNOT_BE_CHAINED = re.compile(r"[#;\n]|\|\||(?<![&>])&(?![&>])")


def strict(script: str) -> str:
    """A command that passes if each of the script's does. Raises `ValueError`.

    A script that looks at exit statuses itself is left as it is.
    """
    commands = [*_commands_in(script)]
    if "\n" not in (joined := "\n".join(commands)):
        return joined
    if "$?" in joined:
        return script.strip()
    if not any(map(_CANNOT_BE_CHAINED.search, commands)):
        return " && ".join(commands)
    return f"{_STOP_AT_FAILURES}\n{_in_turn(commands)}"


def as_written(check: str) -> str:
    """For people to read: without the lines that `strict` adds."""
    return check.replace(f"{_STOP_AT_FAILURES}\n", "").replace(f"\n{_STOP_IF_IT_FAILED}", "")


def command_line(check: str, limit: int) -> str:
    """As written, on one line, with a mark where each of its own lines ends."""
    return one_line(as_written(check).strip().replace("\n", " ↵ "), limit)


def hiding_no_failure(check: str) -> str:
    """A check is left as it is if it looks at exit statuses itself, or the shell cannot read it."""
    if "\n" in check.strip() and "$?" not in check and _is_whole(check):
        return strict(check)
    return check


def means_none(command: str | None) -> bool:
    """The word that asks for no check, or no set-up."""
    return (command or "").strip().lower() == "none"


def all_of(checks: Iterable[str], *, stops_early: bool = False) -> str:
    """One command that passes if each of these does."""
    if len(checks := [*dict.fromkeys(checks)]) < 2:
        return "".join(checks)
    # A comment or a here-document would swallow the bracket after it.
    parts = [f"({one}\n)" if "#" in one or "\n" in one else f"({one})" for one in checks]
    if not stops_early:
        return f"failed=0; {' || failed=1; '.join(parts)} || failed=1; exit $failed"
    return _in_turn(parts) if any(_STOP_AT_FAILURES in one for one in parts) else " && ".join(parts)


def parts_of(check: str) -> list[str]:
    """Those that `all_of` has joined so that it stops early. Any other check has none."""
    parts = _BETWEEN_PARTS.split(check[1:-1]) if check[:1] + check[-1:] == "()" else []
    return parts if len(parts) > 1 and all(map(_is_whole, parts)) else []


def _in_turn(commands: Iterable[str]) -> str:
    return f"\n{_STOP_IF_IT_FAILED}\n".join(commands)


def _commands_in(script: str) -> Iterator[str]:
    """Without comments, and without the lines that `strict` adds."""
    lines = list[str]()
    for line in script.strip().split("\n"):
        if lines or line.strip() not in ("", _STOP_AT_FAILURES, _STOP_IF_IT_FAILED):
            lines.append(line)
        if lines and _is_whole(command := "\n".join(lines).strip()):
            yield from () if command.startswith("#") else (command,)
            lines = []
    if lines:
        raise ValueError(f"The check `{one_line(lines[0], 200)}` is not a whole shell command.")


def _is_whole(command: str) -> bool:
    """The shell reads it and runs nothing. An open quote or here-document swallows the brace."""
    text = f"{{ :\n{command}\n}}".encode()
    read = subprocess.run([SHELL, "-n"], input=text, env={}, capture_output=True, check=False)
    return read.returncode == 0
