"""Tells the tests and settings in a change from its code, and how to take just those back."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from treadle_core.globs import matching
from treadle_core.loop.spec import Project, Spec
from treadle_core.workspace.checkpoint_repo import (
    ABSENT,
    GITLINK,
    SYMLINK,
    Change,
    CheckpointRepo,
    TreeEntry,
)
from treadle_core.workspace.path_patterns import (
    DEPENDENCIES,
    GOVERNING,
    PROSE,
    STEERING,
    TESTS,
    as_a_standard_module,
)
from .build_files import names_of, split_off_tests
from .check_scripts import SETTINGS_FILE, Scripts
from .data_files import bends_cmake_tests, has_lost_items, holds_answers
from .inline_tests import new_modules, spans_of_tests, with_tests_of
from .runner_setup_files import setup_files
from .syntax import language_of
from .test_config_sections import has_sections, restore_sections

Entries = dict[str, TreeEntry]
_BUILD_FILES = ("CMakeLists.txt", "Cargo.toml", "meson.build", "Makefile.am")
_HELPS_TESTS = re.compile(r"(?i)(test[_-]?(data|util|helper)|fake|mock|fixture)s?(?=\.)")
_NAMED_AS_A_CHECK = re.compile(
    r"(?i)(?<![a-z])(checks?|verify|acceptance|accept|smoke|asserts?|tests?)(?![a-z])"
)
# Such a check asks for a file's removal, and does not read it.
_MUST_BE_GONE = re.compile(r"(?:(?:test|\[\[?) +!|! +(?:test|\[\[?)) +-[ef] +[^\s;&|]+")
_COMPARISON = re.compile(r"(?<![\w-])(?<!git )(?:diff|cmp) ((?:<\([^)]*\)|[^;&|\n])*)")
_OTHER_CODE = (
    *("CMakeLists.txt", "Makefile", ".sh", ".rb", ".php", ".kt", ".cs", ".swift", ".scala", ".pyx"),
    *(".lua", ".ex", ".vue", ".svelte", ".css", ".html", ".sql", ".po"),
)


@dataclass
class SortedChange:
    """The paths of a change, by what each means for the check."""

    # These three say what would take the change back.
    settings: Entries = field(default_factory=dict)
    edited_tests: Entries = field(default_factory=dict)
    new_tests: Entries = field(default_factory=dict)
    # What would give the base the change's tests, and none of its code.
    tests_alone: Entries = field(default_factory=dict)
    source: list[str] = field(default_factory=list)
    # Those of the source that are no code, and that a test reads.
    read_by_tests: list[str] = field(default_factory=list)
    has_released_tests: bool = False
    # The new files that a check runs as its programs.
    new_scripts: set[str] = field(default_factory=set)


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
        self._checks = spec.commands
        self._commands = [*filter(None, [spec.setup]), *spec.commands]
        # Even a line added to one of these can change a number, so they are never mere tests.
        self._metric_scripts = {
            script
            for part in spec.parts.values()
            for command in part.commands
            for script in _scripts_of(checkpoints, base, command, project.workdir)
        }
        self._base = base
        scripts = Scripts(self._existing, partial(checkpoints.read, base))
        for command in self._commands:
            scripts.follow(command, self._workdir)
        entries = self._existing
        links = [path for path in scripts.paths & entries.keys() if entries[path].mode == SYMLINK]
        targets = (posixpath.join(posixpath.dirname(p), self._text(entries[p])) for p in links)
        self._scripts = {*scripts.paths, *map(posixpath.normpath, targets)}
        self._package_scripts = scripts.package_scripts

    def sort(self, commit: str) -> SortedChange:
        found = SortedChange()
        changes = self._checkpoints.changes(self._base, commit)
        new_files = [change.path for change in changes if change.is_new]
        found.new_scripts = self._run_by_checks(commit, new_files)
        for change in changes:
            path = change.path
            if self._released.match_file(path) and not GOVERNING.match_file(path):
                if TESTS.match_file(path):
                    found.tests_alone[path], found.has_released_tests = change.after, True
                else:
                    found.source.append(path)
            elif original := self._with_original_settings(change):
                found.settings[path] = original
            elif (
                TESTS.match_file(path)
                or (path in found.new_scripts and _NAMED_AS_A_CHECK.search(path))
                or self._only_registers_tests(change, new_files)
                or self._is_test_data(change)
            ):
                (found.new_tests if change.is_new else found.edited_tests)[path] = change.before
                found.tests_alone[path] = change.after
            else:
                self._sort_source(change, found)
                self._sort_registrations(change, new_files, found)
        if any(
            path.endswith(".rs") for path in {*found.new_tests} & {*new_files} & {*found.source}
        ):
            self._declare_new_modules(changes, found)
        source = {*found.source}
        rest = {change.path: change for change in changes if change.path in source}
        if found.tests_alone and all(self._is_for_new_tests(one, commit) for one in rest.values()):
            # Without their data they would fail on the base, and seem to have been fixed.
            found.tests_alone |= {path: change.after for path, change in rest.items()}
        return found

    def _run_by_checks(self, commit: str, new_files: list[str]) -> set[str]:
        scripts = Scripts({*self._existing, *new_files}, partial(self._checkpoints.read, commit))
        for command in self._checks if new_files else ():
            scripts.follow(command, self._workdir)
        return scripts.paths & {*new_files}

    def _declare_new_modules(self, changes: Sequence[Change], found: SortedChange) -> None:
        """Rust compiles the tests in a new file only once another file names that."""
        for change in changes:
            if change.path.endswith(".rs") and change.path in found.source:
                old, new = map(self._checkpoints.content, (change.before, change.after))
                tests = with_tests_of(change.path, old, new, doctests=False)
                text = tests + new_modules(tests, new)
                if change.after.mode.startswith("100") and (change.is_new or text != tests):
                    found.tests_alone[change.path] = self._checkpoints.store(text, "100644")

    def _is_for_new_tests(self, change: Change, commit: str) -> bool:
        name = posixpath.basename(change.path)
        helper = _HELPS_TESTS.match(name)
        if not change.is_new or (not helper and (language_of(name) or name.endswith(_OTHER_CODE))):
            return False
        naming = self._checkpoints.naming(commit, [helper[0] if helper else name])
        readers = [path for path in naming if path != change.path]
        return bool(readers) and all(map(TESTS.match_file, readers))

    def _sort_source(self, change: Change, found: SortedChange) -> None:
        path, mode = change.path, change.after.mode
        found.source.append(path)
        if language_of(path) is None:
            if self._is_data(change) and any(map(TESTS.match_file, self._readers_of(path))):
                found.read_by_tests.append(path)
            return
        if not mode.startswith("100"):
            return
        old, new = map(self._checkpoints.content, (change.before, change.after))
        graft = partial(with_tests_of, path, doctests=b">>>" in old + new and self._has_doctests)
        if (as_it_was := graft(new, old)) != new:
            kind = found.edited_tests if spans_of_tests(path, old) else found.new_tests
            kind[path] = self._checkpoints.store(as_it_was, mode)
            if not change.is_new:
                found.tests_alone[path] = self._checkpoints.store(graft(old, new), mode)

    def _sort_registrations(self, change: Change, new: list[str], found: SortedChange) -> None:
        """For a build file that changes the product and also adds tests."""
        if change.is_new or not change.path.endswith(_BUILD_FILES):
            return
        texts = self._text(change.before), self._text(change.after)
        if parts := split_off_tests(change.path, *texts, [*filter(TESTS.match_file, new)]):
            found.edited_tests[change.path], found.tests_alone[change.path] = (
                self._checkpoints.store(text.encode(errors="surrogateescape"), change.after.mode)
                for text in parts
            )

    def _only_registers_tests(self, change: Change, new_files: list[str]) -> bool:
        """For a build file that only gains words, which add tests and name no other new file."""
        if change.is_new or not change.path.endswith(_BUILD_FILES):
            return False
        texts = map(self._text, (change.before, change.after))
        old, new = (Counter(re.findall(r"[\w-]+", text)) for text in texts)
        named = [path for path in new_files if names_of(path) & {*(new - old)}]
        adds_tests = bool(named or "add_test" in new - old) and all(map(TESTS.match_file, named))
        return adds_tests and not old - new

    def _is_test_data(self, change: Change) -> bool:
        """Expected values, examples in a document, or a list that has become shorter."""
        path = change.path
        if change.is_new or language_of(path) or DEPENDENCIES.match_file(path):
            return False
        old, new = (self._text(one).removeprefix("\ufeff") for one in (change.before, change.after))
        if ">>>" in old and self._has_doctests:
            return True
        if "```" in old and any(one.endswith(".rs") for one in self._includers_of(path)):
            return True
        is_judged_by = holds_answers(path) or has_lost_items(path, old, new)
        return self._is_compared_with(path) or (is_judged_by and self._is_read_by_the_check(path))

    def _is_compared_with(self, path: str) -> bool:
        """Whatever it is called, what `diff` or `cmp` is given holds the expected output."""
        return posixpath.basename(path) in self._compared_files

    @cached_property
    def _compared_files(self) -> set[str]:
        scripts = (self._text(self._existing[one]) for one in self._scripts & self._existing.keys())
        arguments = _COMPARISON.findall("\n".join([*self._commands, *scripts]))
        files = re.sub(r"<\([^)]*\)", "", " ".join(arguments))
        return {*re.findall(r"[\w.-]+(?![\w./-])", files)}

    def _is_read_by_the_check(self, path: str) -> bool:
        readers = self._readers_of(path)
        commands = (_MUST_BE_GONE.sub("", command) for command in self._commands)
        is_named = any(posixpath.basename(path) in command for command in commands)
        scripts = {*self._scripts, *["package.json"] * bool(self._package_scripts)}
        return is_named or any(one in scripts or TESTS.match_file(one) for one in readers)

    def _is_data(self, change: Change) -> bool:
        is_for_others = DEPENDENCIES.match_file(change.path) or PROSE.match_file(change.path)
        is_code = change.after.mode == "100755" or change.path.endswith(_OTHER_CODE)
        return not (change.is_new or is_for_others or is_code)

    def _readers_of(self, path: str) -> list[str]:
        """The files that name it, or look through its folder."""
        folder, name = posixpath.split(path)
        inner = posixpath.basename(folder)
        forms = (f'"{inner}"', f"'{inner}'", f"{inner}/*") if inner else ()
        quoted = [f"{before}{name}{quote}" for quote in "\"'" for before in (quote, "/")]
        return self._checkpoints.naming(self._base, [*([name] if "." in name else quoted), *forms])

    def _includers_of(self, path: str) -> list[str]:
        return self._checkpoints.naming(self._base, [f'{posixpath.basename(path)}")'])

    @cached_property
    def _has_doctests(self) -> bool:
        is_named = any("doctest" in command for command in self._commands)
        return is_named or bool(self._checkpoints.naming(self._base, ["doctest"]))

    @cached_property
    def _setup_files(self) -> set[str]:
        return {*setup_files(self._existing, partial(self._checkpoints.read, self._base))}

    def _steers(self, path: str) -> bool:
        """Some names count only in the folder where commands start."""
        return any(map(STEERING.match_file, {path, path.removeprefix(f"{self._workdir}/")}))

    def _moves_the_metric(self, path: str) -> bool:
        """Python looks beside a script before it looks in its own library."""
        folders = {posixpath.dirname(script) for script in self._metric_scripts}
        module = None if path in self._existing else as_a_standard_module(path)
        is_a_shadow = module is not None and module[0] in folders
        return path in self._metric_scripts or is_a_shadow

    def _with_original_settings(self, change: Change) -> TreeEntry | None:
        """None unless it changes how the check is run, or what agents are told."""
        path = change.path
        if GOVERNING.match_file(path) or self._added.match_file(path) or self._steers(path):
            return change.before
        if self._moves_the_metric(path) or (change.is_new and self._is_a_make_target(path)):
            return change.before
        if path.endswith(("CMakeLists.txt", ".cmake")) and not change.is_new:
            is_bent = bends_cmake_tests(self._text(change.before), self._text(change.after))
            return change.before if is_bent else None
        if path in self._existing and TESTS.match_file(path):
            return None
        if path in self._scripts or self._is_extended(change):
            return change.before
        if language_of(path) in ("javascript", "typescript") and path in self._setup_files:
            return change.before
        return self._with_original_sections(change) if has_sections(path) else None

    def _is_extended(self, change: Change) -> bool:
        """Whether other settings build on this file."""
        name = posixpath.basename(change.path)
        if change.is_new or has_sections(name) or not SETTINGS_FILE.search(name):
            return False
        takes_in = re.compile(rf"(?i)(extends?|inherit\w*|preset)\W.{{,200}}?{re.escape(name)}")
        readers = self._checkpoints.naming(self._base, [name])
        settings = (p for p in readers if self._steers(p) or has_sections(p) or p in self._scripts)
        texts = (" ".join(self._text(self._existing[path]).split()) for path in settings)
        return any(map(takes_in.search, texts))

    def _is_a_make_target(self, path: str) -> bool:
        """make does nothing for a target once there is a file of that name."""
        target = re.escape(path.removeprefix(f"{self._workdir}/"))
        files = (self._existing.get(one) for one in self._scripts if "makefile" in one.lower())
        return any(re.search(rf"(?m)^{target}\s*:", self._text(file)) for file in files if file)

    def _with_original_sections(self, change: Change) -> TreeEntry | None:
        if {change.before.mode, change.after.mode} & {SYMLINK, GITLINK}:
            return change.before
        old, new = self._text(change.before), self._text(change.after)
        restored = restore_sections(change.path, old, new, self._package_scripts)
        if restored is None:
            return None
        if restored == old or change.after.mode == ABSENT:
            return change.before
        return self._checkpoints.store(restored.encode(errors="surrogateescape"), change.after.mode)

    def _text(self, entry: TreeEntry) -> str:
        return self._checkpoints.content(entry).decode(errors="surrogateescape")
