"""What earlier runs on this base, in the same surroundings, save a job from doing again."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from treadle_core.files import name_for, stamp
from treadle_core.frozen import Frozen
from treadle_core.loop.evidence import CheckRun
from treadle_core.setups.files import ProjectFiles
from treadle_core.test_results.report import Case, CaseResult, Report, RunnerReport
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.generated_files import GeneratedFiles
from treadle_core.workspace.test_runs import TestRun
from .context import JobContext

_SET_UP = "spare.json"


class KnownSetup(Frozen):
    """How a spare checkout was set up."""

    command: str
    is_lenient: bool
    hosts: tuple[str, ...]


class KnownCheck(Frozen):
    run: CheckRun
    # The files that it made, which an agent makes too when it runs the tests.
    made: dict[str, str]


class KnownPass(Frozen):
    run: CheckRun
    results: dict[str, CaseResult] | None


class BaseCache:
    def __init__(self, ctx: JobContext, base: str) -> None:
        self._ctx = ctx
        self._cache = ctx.cache
        self._base = base

    def first_check(self, command: str) -> CheckRun | None:
        key = self._key("first", self._ctx.runner.setup_command(), command)
        if self._ctx.input.purpose == "fresh" or not (known := self._cache.recall(key, KnownCheck)):
            return None
        GeneratedFiles(self._ctx.workspace).note_made(known.made)
        return known.run

    def keep_first_check(self, run: CheckRun) -> None:
        """At low priority, a test may have failed only because it was kept waiting."""
        is_doubtful = self._ctx.loop.goes_anyway or self._ctx.input.purpose == "spare"
        is_telling = run.passed or not (is_doubtful or run.exit_code is None)
        if self._may_fill and is_telling and not run.ran_no_tests:
            key = self._key("first", self._ctx.runner.setup_command(), run.command)
            made = GeneratedFiles(self._ctx.workspace).made
            printable = {path: made[path] for path in made if path.isprintable()}
            self._cache.remember(key, KnownCheck(run=run, made=printable))

    def proved_pass(self) -> TestRun | None:
        """A second run on the base that passed like the first. A red one is always run again."""
        known = self._cache.recall(self._proof_key, KnownPass)
        if known is None or not (self._first and self._first.passed):
            return None
        cases = [Case(*pair) for pair in (known.results or {}).items()]
        return TestRun(known.run, None if known.results is None else Report([RunnerReport(cases)]))

    def note_proof_run(self, runner: CheckRunner, tried: TestRun) -> None:
        if (first := self._first) and first.passed != tried.run.passed:
            self.forget_first_check(runner, first.command)
            self._cache.forget(self._proof_key)
        elif first and first.passed and self._may_fill:
            known = KnownPass(run=tried.run, results=tried.report and tried.report.results)
            self._cache.remember(self._proof_key, known)

    def forget_first_check(self, runner: CheckRunner, command: str) -> None:
        self._cache.forget(self._key("first", runner.setup_command(), command))

    def keep_packages(self) -> None:
        """A loop that people wait for does this only after a change to what is installed."""
        if self._may_fill:
            if self._ctx.input.purpose == "spare":
                self._ctx.runner.compile_cached_packages()
            self._ctx.runner.keep_packages(again=self._ctx.input.purpose != "usual")

    @property
    def has_spare(self) -> bool:
        return self._cache.has_spare(self._key("spare"))

    def take_spare(self) -> KnownSetup | None:
        """Makes it the job's checkout, if there is one."""
        dirs, is_wanted = self._ctx.workspace, self._ctx.input.purpose == "usual"
        if not (is_wanted and self._cache.take_spare(self._key("spare"), dirs)):
            return None
        return KnownSetup.model_validate_json((dirs.records / _SET_UP).read_bytes())

    @property
    def can_keep_a_spare(self) -> bool:
        """Once the job's checkout is laid out."""
        runner = self._ctx.runner
        files = ProjectFiles(self._ctx.workspace.work, runner.folder, (runner.setup_command(),))
        return self._may_fill and runner.is_movable and "TREADLE_LOOP" not in files.words

    def keep_spare(self, hosts: tuple[str, ...]) -> None:
        """The job's checkout must have been set up, and no more."""
        runner, dirs = self._ctx.runner, self._ctx.workspace
        command = runner.setup_command()
        known = KnownSetup(command=command, is_lenient=runner.is_lenient, hosts=hosts)
        (dirs.records / _SET_UP).write_text(known.model_dump_json(), "utf-8")
        self._cache.keep_spare(self._key("spare"), dirs)

    @property
    def _first(self) -> CheckRun | None:
        first = self._ctx.loop.baseline.check if self._ctx.loop.baseline else None
        return first if first and first.commit == self._base else None

    @cached_property
    def _may_fill(self) -> bool:
        loop = self._ctx.loop
        if loop.spec.project is None or loop.parent or loop.traits.only_inspects:
            return False
        if loop.spec.is_drafted:
            return False
        return self._ctx.checkpoints.is_untouched(self._base)

    @property
    def _proof_key(self) -> str:
        """Which set-up is implied follows from the base, and from all of the loop's commands."""
        loop = self._ctx.loop
        runs_both = bool(loop.baseline and loop.baseline.heeds_the_second_check)
        return self._key("proof", str(runs_both), *loop.spec.commands)

    def _key(self, *texts: str) -> str:
        return name_for(self._surroundings, *texts)

    @cached_property
    def _surroundings(self) -> str:
        given, spec = self._ctx.input, self._ctx.loop.spec
        copied = [Path(spec.project.repo, n) for n in spec.project.copied] if spec.project else []
        files = [file for top in copied for file in (top, *sorted(top.rglob("*")))]
        # A project's version may come from its tags.
        refs = self._ctx.checkpoints.path / "packed-refs"
        tags = re.findall(rb"\S+ refs/tags/.*", refs.read_bytes()) if refs.exists() else []
        facts = (
            tags,
            *(self._base, spec.setup, spec.workdir, copied, given.check_limit),
            *(given.known_hosts.allowed, given.known_hosts.declined),
            [stamp(Path(os.path.realpath(file))) for file in files],
            [*map(_programs_in, given.policy.toolchain_env["PATH"].split(os.pathsep))],
        )
        return name_for(repr(facts), given.policy.model_dump_json())


def _programs_in(folder: str) -> list[tuple[str, int, int]]:
    """With when each was last written, and its size."""
    programs = []
    for path in Path(folder).glob("*"):
        with suppress(OSError):
            found = path.stat()
            programs.append((path.name, found.st_mtime_ns, found.st_size))
    return sorted(programs)
