"""Holds a loop's change against its project's guards."""

from collections.abc import Iterator
from itertools import islice

from treadle_core.excerpts import tail
from treadle_core.learning.guards import Edit, EditGuard, RunAfter
from treadle_core.learning.knowledge import Knowledge
from treadle_core.learning.lessons import Lesson
from treadle_core.workspace.bench import Bench
from treadle_core.workspace.git import printable
from treadle_core.workspace.vault import ABSENT, GITLINK, Change, Vault

_MOST_BREACHES = 20


def breaches(bench: Bench, knowledge: Knowledge, base: str, commit: str) -> tuple[str, ...]:
    """The bench must hold that commit, set up, for the guards that run a command."""
    if not knowledge.guards:
        return ()
    vault = bench.checkout.vault
    changes = vault.changes(base, commit)
    needs_text = any(
        guard.kind in ("pattern", "secrets", "max_lines") for _, guard in knowledge.guards
    )
    edits = [_edit(vault, change, with_text=needs_text) for change in changes]
    return tuple(islice(_breaches(bench, knowledge, edits), _MOST_BREACHES))


def why_forbidden(lesson: Lesson, guard: EditGuard, edit: Edit) -> str | None:
    """A guard that cannot decide blocks."""
    try:
        return f"{edit.path} breaks {explained(lesson)}" if guard.forbids(edit) else None
    except Exception as error:
        return f"{edit.path} could not be held against {explained(lesson)}: {error!r}"


def explained(lesson: Lesson) -> str:
    return f"the rule “{lesson.form.text}” ({lesson.form.guard})"


def _breaches(bench: Bench, knowledge: Knowledge, edits: list[Edit]) -> Iterator[str]:
    for lesson, guard in knowledge.guards:
        if isinstance(guard, EditGuard):
            yield from filter(None, (why_forbidden(lesson, guard, edit) for edit in edits))
        elif isinstance(guard, RunAfter) and any(guard.is_due(edit.path) for edit in edits):
            run = bench.check(guard.command)
            if not run.passed:
                output = tail(run.output, 500)
                yield f"The change breaks {explained(lesson)}. It {run.result}: {output}"


def _edit(vault: Vault, change: Change, *, with_text: bool) -> Edit:
    edit = Edit(path=printable(change.path), is_new=change.is_new)
    if not with_text or change.after.mode in (ABSENT, GITLINK):
        return edit
    old, new = (
        "" if entry.mode in (ABSENT, GITLINK) else vault.blob(entry).decode(errors="replace")
        for entry in (change.before, change.after)
    )
    return edit.between(old, new)
