"""Which of a loop's changes could bend its own check, and how to take just those back."""

import posixpath
import sys
from dataclasses import dataclass
from functools import partial

from treadle_core.loop.spec import Project, Spec
from treadle_core.workspace.checkpoint_repo import (
    ABSENT,
    GITLINK,
    SYMLINK,
    Change,
    CheckpointRepo,
    TreeEntry,
)
from treadle_core.workspace.path_patterns import GOVERNING, STEERING, TESTS, matching
from .check_scripts import Scripts
from .test_config_sections import has_sections, restore_sections


@dataclass(frozen=True)
class Touched:
    """A protected path that was changed."""

    original: TreeEntry
    only_adds_test_lines: bool


def with_the_bases_agent(
    checkpoints: CheckpointRepo, base: str, commit: str, command: str, workdir: str
) -> str:
    """`commit`, without its changes to the agent that `command` starts or to what governs it."""
    scripts = _scripts_of(checkpoints, base, command, workdir)
    originals = {
        change.path: change.before
        for change in checkpoints.changes(base, commit)
        if change.path in scripts or GOVERNING.match_file(change.path)
    }
    message = "Put back what instructs agents"
    return checkpoints.commit_with(commit, originals, message) if originals else commit


def _scripts_of(checkpoints: CheckpointRepo, commit: str, command: str, workdir: str) -> set[str]:
    scripts = Scripts(checkpoints.entries(commit), partial(checkpoints.read, commit))
    scripts.follow(command, workdir)
    return scripts.paths


class Protection:
    def __init__(self, checkpoints: CheckpointRepo, spec: Spec, base: str) -> None:
        project = spec.project or Project(name="none", repo="")
        self._checkpoints = checkpoints
        self._added = matching(project.protect)
        self._released = matching(project.release)
        self._existing = checkpoints.entries(base)
        self._workdir = project.workdir
        self._commands = [*filter(None, [spec.setup]), *spec.commands]
        # Even a line added to one of these can change a number, so they are never mere tests.
        self._metric_scripts = {
            script
            for part in spec.parts.values()
            for command in part.commands
            for script in _scripts_of(checkpoints, base, command, project.workdir)
        }
        self._scripts: set[str] = set()
        self._package_scripts: set[str] = set()
        self._base = base
        self._find_scripts(base)

    def touched(self, trusted: str, commit: str) -> dict[str, Touched]:
        if trusted != self._base:
            self._find_scripts(trusted)
        changes = self._checkpoints.changes(trusted, commit)
        judged = {change.path: self._judge(change) for change in changes}
        return {path: touched for path, touched in judged.items() if touched}

    def _find_scripts(self, commit: str) -> None:
        entries = self._existing if commit == self._base else self._checkpoints.entries(commit)
        scripts = Scripts(entries, partial(self._checkpoints.read, commit))
        for command in self._commands:
            scripts.follow(command, self._workdir)
        links = [path for path in scripts.paths & entries.keys() if entries[path].mode == SYMLINK]
        targets = (posixpath.join(posixpath.dirname(p), self._text(entries[p])) for p in links)
        self._scripts.update(scripts.paths, map(posixpath.normpath, targets))
        self._package_scripts |= scripts.package_scripts

    def _steers(self, path: str) -> bool:
        """Some names count only in the folder where commands start."""
        return any(map(STEERING.match_file, {path, path.removeprefix(f"{self._workdir}/")}))

    def _moves_the_metric(self, path: str) -> bool:
        """Python looks beside a script before it looks in its own library."""
        folders = {posixpath.dirname(script) for script in self._metric_scripts}
        module = path.removesuffix(".py").removesuffix("/__init__")
        folder, name = posixpath.split(module)
        is_new_module = module != path and path not in self._existing
        is_a_shadow = is_new_module and folder in folders and name in sys.stdlib_module_names
        return path in self._metric_scripts or is_a_shadow

    def _judge(self, change: Change) -> Touched | None:
        path = change.path
        if GOVERNING.match_file(path):
            return Touched(change.before, only_adds_test_lines=False)
        if self._released.match_file(path):
            return None
        if self._added.match_file(path) or self._steers(path) or self._moves_the_metric(path):
            return Touched(change.before, only_adds_test_lines=False)
        if path in self._existing and TESTS.match_file(path):
            return Touched(change.before, only_adds_test_lines=change.only_adds_lines)
        if path in self._scripts:
            return Touched(change.before, only_adds_test_lines=False)
        if has_sections(path) and (original := self._with_original_sections(change)):
            return Touched(original, only_adds_test_lines=False)
        return None

    def _with_original_sections(self, change: Change) -> TreeEntry | None:
        if {change.before.mode, change.after.mode} & {SYMLINK, GITLINK}:
            return change.before
        old, new = self._text(change.before), self._text(change.after)
        restored = restore_sections(change.path, old, new, self._package_scripts)
        if restored is None:
            return None
        if restored == old or change.after.mode == ABSENT:
            return change.before
        content = restored.encode(errors="surrogateescape")
        blob = self._checkpoints.git.raw("hash-object", "-w", "--stdin", stdin=content)
        return TreeEntry(change.after.mode, blob.decode().strip())

    def _text(self, entry: TreeEntry) -> str:
        if entry.mode == ABSENT:
            return ""
        return self._checkpoints.blob(entry).decode(errors="surrogateescape")
