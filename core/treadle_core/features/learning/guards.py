"""Rules that code can decide. A guard is data of one of these kinds, and never generated code."""

import re
from collections import Counter
from typing import Annotated, Literal

from pydantic import Field

from treadle_core.errors import Refused
from treadle_core.frozen import Frozen
from treadle_core.globs import matching
from treadle_core.masking import Masker

_PATTERN_TIMEOUT_S = 1
ShortText = Annotated[str, Field(min_length=1, max_length=500)]


class Edit(Frozen):
    """What a change, or one tool call, does to one file."""

    path: str
    is_new: bool = False
    added: str = ""
    # How long the file is afterwards, if it has grown and that is known.
    lines: int = 0

    def between(self, old: str, new: str) -> "Edit":
        before, after = old.splitlines(), new.splitlines()
        added = "\n".join((Counter(after) - Counter(before)).elements())
        return self.but(added=added, lines=len(after) if len(after) > len(before) else 0)


class DenyCommand(Frozen):
    kind: Literal["command"] = "command"
    command: ShortText

    def forbids_running(self, command: str) -> bool:
        """Its words in a row, with `*` for any text. A shell has ways round this."""
        words = (re.escape(word).replace(r"\*", ".*") for word in self.command.split())
        pattern = r"(?<![\w.-])" + r"\s+".join(words) + r"(?![\w-])"
        unquoted = re.sub(r"""\\\n|["']""", "", command)
        return _occurs(pattern, unquoted)

    def __str__(self) -> str:
        return f"never run `{self.command}` (best effort)"


class DenyPath(Frozen):
    kind: Literal["path"] = "path"
    glob: ShortText

    def forbids(self, edit: Edit) -> bool:
        return matching([self.glob]).match_file(edit.path)

    def __str__(self) -> str:
        return f"never change `{self.glob}`"


class DenyPattern(Frozen):
    kind: Literal["pattern"] = "pattern"
    pattern: ShortText

    def forbids(self, edit: Edit) -> bool:
        return _occurs(self.pattern, edit.added) and bool(edit.added)

    def __str__(self) -> str:
        return f"never add a line that matches `{self.pattern}`"


class DenySecrets(Frozen):
    kind: Literal["secrets"] = "secrets"

    def forbids(self, edit: Edit) -> bool:
        return Masker().finds(edit.added)

    def __str__(self) -> str:
        return "never add what looks like a secret"


class MaxLines(Frozen):
    kind: Literal["max_lines"] = "max_lines"
    lines: int = Field(gt=0)

    def forbids(self, edit: Edit) -> bool:
        return edit.lines > self.lines

    def __str__(self) -> str:
        return f"no file may grow past {self.lines:,} lines"


class NoRootFiles(Frozen):
    kind: Literal["no_root_files"] = "no_root_files"

    def forbids(self, edit: Edit) -> bool:
        return edit.is_new and "/" not in edit.path

    def __str__(self) -> str:
        return "no new files in the root"


class RunAfter(Frozen):
    kind: Literal["run_after"] = "run_after"
    glob: ShortText
    command: ShortText

    def is_due(self, path: str) -> bool:
        return matching([self.glob]).match_file(path)

    def __str__(self) -> str:
        return f"`{self.command}` must pass once `{self.glob}` has changed"


EditGuard = DenyPath | DenyPattern | DenySecrets | MaxLines | NoRootFiles
Guard = Annotated[EditGuard | DenyCommand | RunAfter, Field(discriminator="kind")]


def _occurs(pattern: str, text: str) -> bool:
    # Imported here, so that only a process which meets a guard spends the memory.
    import regex

    try:
        return regex.search(pattern, text, regex.MULTILINE, timeout=_PATTERN_TIMEOUT_S) is not None
    except regex.error as error:
        raise ValueError(error) from None


def try_out(guard: Guard, bad: str | None, good: str | None) -> None:
    """Refuses a guard that lets the bad sample through, or stops the good one."""
    usual_bad, usual_good = _usual_samples(guard)
    bad, good = bad or usual_bad, good or usual_good
    try:
        misses = bad is not None and not _catches(guard, bad)
        overreaches = _catches(guard, good)
    except (ValueError, TimeoutError) as error:
        hint = " Put a backslash before ( [ . * and their like." if guard.kind == "pattern" else ""
        raise Refused(f"That guard does not work: {error}.{hint}") from None
    if misses:
        raise Refused(f"That guard does not catch the bad sample “{bad}”.")
    if overreaches:
        raise Refused(f"That guard also catches the good sample “{good[:80]}”. Make it narrower.")


def _catches(guard: Guard, sample: str) -> bool:
    if isinstance(guard, DenyCommand):
        return guard.forbids_running(sample)
    if isinstance(guard, RunAfter):
        return guard.is_due(sample)
    return guard.forbids(Edit(path=sample, is_new=True, added=sample, lines=sample.count("\n") + 1))


def _usual_samples(guard: Guard) -> tuple[str | None, str]:
    """A pattern has no bad sample unless one is given: none can be made from a regex."""
    match guard:
        case DenyCommand(command=command):
            return command.replace("*", "x"), "true"
        case DenyPath(glob=glob) | RunAfter(glob=glob):
            filled = re.sub(r"\[(.)[^]]*\]", r"\1", re.sub(r"\*+|\?", "x", glob)).lstrip("/")
            return filled + "x" * filled.endswith("/"), "an/ordinary/file"
        case DenySecrets():
            return "ghp_" + "0" * 36, "x"
        case MaxLines(lines=lines):
            return "\n" * min(lines, 1_000_000), "x"
        case NoRootFiles():
            return "notes.txt", "docs/notes.txt"
        case _:
            return None, "x"
