"""Which of a loop's changes could bend its own check, and how to take just those back."""

from dataclasses import dataclass
from functools import partial

from treadle_core.loop.spec import Project, Spec
from treadle_core.workspace.paths import STEERING, TESTS, matching
from treadle_core.workspace.scripts import Scripts
from treadle_core.workspace.sections import has_sections, restore_sections
from treadle_core.workspace.vault import ABSENT, Change, Entry, Vault


@dataclass(frozen=True)
class Touched:
    """A protected path that was changed."""

    original: Entry
    only_adds_test_lines: bool


class Protection:
    def __init__(self, vault: Vault, spec: Spec, base: str) -> None:
        project = spec.project or Project(name="none", repo="")
        self._vault = vault
        self._added = matching(project.protect)
        self._released = matching(project.release)
        self._existing = vault.entries(base)
        self._scripts = Scripts(self._existing, partial(vault.read, base))
        for command in filter(None, (spec.setup, spec.check, spec.second_check)):
            self._scripts.follow(command, project.workdir)

    def touched(self, trusted: str, commit: str) -> dict[str, Touched]:
        changes = self._vault.changes(trusted, commit)
        judged = {change.path: self._judge(change) for change in changes}
        return {path: touched for path, touched in judged.items() if touched}

    def _judge(self, change: Change) -> Touched | None:
        path = change.path
        if self._released.match_file(path):
            return None
        if self._added.match_file(path) or STEERING.match_file(path):
            return Touched(change.before, only_adds_test_lines=False)
        if path in self._existing and TESTS.match_file(path):
            return Touched(change.before, only_adds_test_lines=change.only_adds_lines)
        if path in self._scripts.paths:
            return Touched(change.before, only_adds_test_lines=False)
        if has_sections(path) and (original := self._with_original_sections(change)):
            return Touched(original, only_adds_test_lines=False)
        return None

    def _with_original_sections(self, change: Change) -> Entry | None:
        old, new = self._text(change.before), self._text(change.after)
        restored = restore_sections(change.path, old, new, self._scripts.package_scripts)
        if restored is None:
            return None
        if restored == old or change.after.mode == ABSENT:
            return change.before
        blob = self._vault.git("hash-object", "-w", "--stdin", stdin=restored)
        return Entry(change.after.mode, blob)

    def _text(self, entry: Entry) -> str:
        if entry.mode == ABSENT:
            return ""
        return self._vault.git.raw("cat-file", "blob", entry.blob).decode("utf-8-sig", "replace")
