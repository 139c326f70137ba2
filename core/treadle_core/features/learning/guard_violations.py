"""Checks a loop's change, or one tool call, against its project's guards."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from treadle_core.text import tail
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkpoint_repo import ABSENT, GITLINK, Change, CheckpointRepo
from treadle_core.workspace.git import printable
from .guards import DenyCommand, Edit, EditGuard, RunAfter
from .lessons import Lesson
from .state import Knowledge

_MOST_BREACHES = 20


@dataclass(frozen=True)
class GuardedTools:
    knowledge: Knowledge

    def why_not_run(self, command: str) -> str | None:
        for lesson, guard in self.knowledge.guards:
            if isinstance(guard, DenyCommand) and guard.forbids_running(command):
                return f"That command breaks {explained(lesson)}"
        return None

    def why_not_write(self, path: str, old: str | None, new: str) -> str | None:
        edit = Edit(path=path, is_new=old is None).between(old or "", new)
        for lesson, guard in self.knowledge.guards:
            if isinstance(guard, EditGuard) and (why := why_forbidden(lesson, guard, edit)):
                return why
        return None


def breaches(runner: CheckRunner, knowledge: Knowledge, base: str, commit: str) -> tuple[str, ...]:
    """The runner must hold that commit, set up, for the guards that run a command."""
    if not knowledge.guards:
        return ()
    checkpoints = runner.checkout.checkpoints
    changes = checkpoints.changes(base, commit)
    needs_text = any(
        guard.kind in ("pattern", "secrets", "max_lines") for _, guard in knowledge.guards
    )
    edits = [_edit(checkpoints, change, with_text=needs_text) for change in changes]
    return tuple(islice(_breaches(runner, knowledge, edits), _MOST_BREACHES))


def why_forbidden(lesson: Lesson, guard: EditGuard, edit: Edit) -> str | None:
    """A guard that cannot decide blocks."""
    try:
        return f"{edit.path} breaks {explained(lesson)}" if guard.forbids(edit) else None
    except Exception as error:
        return f"{edit.path} could not be held against {explained(lesson)}: {error!r}"


def explained(lesson: Lesson) -> str:
    return f"the rule “{lesson.form.text}” ({lesson.form.guard})"


def _breaches(runner: CheckRunner, knowledge: Knowledge, edits: list[Edit]) -> Iterator[str]:
    for lesson, guard in knowledge.guards:
        if isinstance(guard, EditGuard):
            yield from filter(None, (why_forbidden(lesson, guard, edit) for edit in edits))
        elif isinstance(guard, RunAfter) and any(guard.is_due(edit.path) for edit in edits):
            run = runner.check(guard.command)
            if not run.passed:
                output = tail(run.output, 500)
                yield f"The change breaks {explained(lesson)}. It {run.result}: {output}"


def _edit(checkpoints: CheckpointRepo, change: Change, *, with_text: bool) -> Edit:
    edit = Edit(path=printable(change.path), is_new=change.is_new)
    if not with_text or change.after.mode in (ABSENT, GITLINK):
        return edit
    old, new = (
        checkpoints.content(entry).decode(errors="replace")
        for entry in (change.before, change.after)
    )
    return edit.between(old, new)
