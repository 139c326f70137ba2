"""A checkout together with the sandbox in which its set-up, check and agent run."""

import json
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from treadle_core.config.hosts import EVERY_PUBLIC_HOST, Host
from treadle_core.files import empty_out, name_for, stamp
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Stage
from treadle_core.sandbox.backends import BACKENDS
from treadle_core.sandbox.backends.protocol import Grants
from treadle_core.sandbox.enter import NOT_STARTED
from treadle_core.sandbox.sandboxed_runner import NoService, Sandbox
from treadle_core.sandbox.shell import SHELL
from treadle_core.sandbox.toolchains import uv_program
from treadle_core.sandbox.transcript import Transcript
from treadle_core.setups.files import ProjectFiles
from treadle_core.setups.plan import (
    installed_sources,
    manifest_stamps,
    project_folders,
    setup_command,
)
from treadle_core.test_results.capture import Capture, without_traces
from . import scratch
from .checkout import Checkout
from .generated_files import GeneratedFiles
from .layout import CheckoutDirs, Workspace
from .project_cache import ProjectCache
from .shell_pipes import needing_its_programs, with_pipefail
from .shell_scripts import hiding_no_failure
from .submodules import submodules_of
from .test_runs import (
    PYTEST_TO_THE_END,
    Extent,
    TestRun,
    with_results,
    without_early_exits,
    xml_files_since,
)

# These tools note the full path of their packages, and refuse or rebuild all if it changes.
_STORES = {"PNPM_HOME": ".local/share/pnpm", "CARGO_HOME": ".cargo", "GOPATH": "go"}

_UNPACKED_WHEELS, _COMPILED = ".cache/uv/archive-v0", ".cache/uv/has-bytecode"
_FROM_THE_CACHE = {"UV_OFFLINE": "1", "NPM_CONFIG_PREFER_OFFLINE": "true"}
_NOT_IN_THE_CACHE = re.compile(r"(?i)\bcache\b|offline|network|ETARGET|NO_MATCHING_VERSION")
_PYTEST_FAILURES = ".pytest_cache/v/cache/lastfailed"
# Every checkout lies here in its sandbox, so that what one has installed or built suits another.
_INSIDE = CheckoutDirs(Path("/loop"))


@dataclass(frozen=True)
class CheckRunner:
    checkout: Checkout
    spec: Spec
    branch: str
    # Has what all of the loop's programs are granted, and none of this checkout's folders yet.
    common: Sandbox
    # For package managers, by their paths in a home folder.
    settings_files: Mapping[str, str]
    # The public hosts that set-up has needed on a base.
    setup_hosts: tuple[Host, ...]
    # Whether the base could be set up only by the lenient command.
    is_lenient: bool
    begin: Callable[[Stage], Transcript]
    setup_limit: timedelta
    check_limit: timedelta
    cache: ProjectCache
    # Whether set-up may go by what registries said when the cache was filled.
    trusts_the_cache: bool

    @property
    def is_movable(self) -> bool:
        """Not where a granted socket leads to a program outside, which may be told its paths."""
        return BACKENDS[self.common.level].is_a_machine and not self.common.grants.sockets

    @property
    def folder(self) -> Path:
        return self.checkout.dirs.work / self.spec.workdir

    @contextmanager
    def for_the_agent(self) -> Iterator[Sandbox]:
        """With a home of its own, so that no check can read a key that it saves there."""
        dirs = self.checkout.dirs
        with self._scratch_space():
            scratch.share_with_agent(dirs)
            shared = {name: dirs.home / path for name, path in _STORES.items()}
            inside = self._sandbox.inside
            env = {name: str(inside(path)) for name, path in shared.items() if os.path.isdir(path)}  # noqa: PTH112
            sandbox = self._sandbox.allowing(
                write=[dirs.agent_home], env=env | {"HOME": str(dirs.agent_home)}
            )
            yield replace(sandbox, needs_services=False)

    def lay_out(self, commit: str) -> None:
        """Start afresh from this commit, with nothing in its home but the project's caches."""
        self.begin("checkout")
        self.checkout.create(commit, self.cache)
        if project := self.spec.project:
            for relative in project.copied:
                self.checkout.copy_in(Path(project.repo), relative)
        self.checkout.lend_git(self.branch)

    def set_up(self, *, is_trusted: bool = False) -> CheckRun | None:
        """Run set-up unless it has passed with these manifests. Returns the run if it failed.

        Code that no agent has touched `is_trusted`, and may reach any public host.
        """
        record = self.checkout.dirs.records / "set-up.json"
        if record.exists() and record.read_text() == self._manifests():
            return None
        command = self.setup_command()
        texts = map(self._files().at(self.checkout.dirs.work).text, manifest_stamps(self._files()))
        self._needs.write_text(needs := name_for("packages", command, *texts))
        if command:
            public = (Host(EVERY_PUBLIC_HOST),) if is_trusted else self.setup_hosts
            firewall = self._sandbox.firewall.allowing(public=public)
            sandbox = replace(self._sandbox, firewall=firewall, services=())
            sandbox = sandbox.allowing(env={"UV_COMPILE_BYTECODE": str(int(self._needs_compiling))})
            is_cached = self.trusts_the_cache and self._is_cached(needs)
            run = self._install(sandbox.allowing(env=_FROM_THE_CACHE if is_cached else {}), command)
            if is_cached and run.exit_code and _NOT_IN_THE_CACHE.search(run.output):
                run = self._install(sandbox, command)
            if not run.passed:
                return run
        record.write_text(self._manifests())
        return None

    def setup_command(self) -> str:
        return setup_command(self.spec.setup, self._files(), is_lenient=self.is_lenient)

    def compile_cached_packages(self) -> None:
        """uv copies the bytecode along with them, so that no later checkout need compile it."""
        if (self.checkout.dirs.home / _UNPACKED_WHEELS).is_dir():
            compiling = "python -m compileall -qq --invalidation-mode checked-hash"
            self.run("setup", f"{compiling} ~/{_UNPACKED_WHEELS}; touch ~/{_COMPILED}")

    def keep_packages(self, *, again: bool) -> None:
        """For later checkouts. Only after code that no agent has touched."""
        checkout, needs = self.checkout, self._needs.read_text()
        if again or not self._is_cached(needs):
            self.cache.keep_packages_of(checkout.dirs, needs, checkout.checkpoints, checkout.commit)

    def _is_cached(self, needs: str) -> bool:
        return self.cache.has_packages_for(needs, self.checkout.checkpoints)

    def check(self, command: str) -> CheckRun:
        return self.test(command).run

    def test(self, command: str, stage: Stage = "check", extent: Extent = "as_given") -> TestRun:
        dirs, sandbox, began = self.checkout.dirs, self._sandbox, time.time()
        transcript = self.begin(stage)
        strict = command if extent == "as_given" else without_early_exits(command)
        strict = with_pipefail(needing_its_programs(hiding_no_failure(strict)))
        strict = strict.replace("&&", ";") if extent == "every_step" else strict
        if extent != "as_given":
            options = f"{sandbox.env.get('PYTEST_ADDOPTS', '')} {PYTEST_TO_THE_END}"
            can_narrow = extent == "failures" and stamp(self.folder / _PYTEST_FAILURES)
            sandbox = sandbox.allowing(env={"PYTEST_ADDOPTS": options + " --lf" * bool(can_narrow)})
        with self._scratch_space(), closing(Capture(sandbox, self.words)) as capture:
            run, changed = self._run(sandbox.allowing(env=capture.env), strict, transcript, stage)
            written = xml_files_since(began, dirs, changed)
            report = capture.report(transcript.whole(), written, f"{sandbox.inside(dirs.work)}/")
        run = run.but(command=command, output=without_traces(run.output))
        return TestRun(with_results(run, report), report)

    def run(self, stage: Stage, command: str) -> CheckRun:
        with self._scratch_space():
            return self._run(self._sandbox, command, self.begin(stage), stage)[0]

    def run_hidden(self, command: str) -> bool:
        """Its output goes to the job's log, and nowhere else."""
        return self.test(command, "hidden_check").run.passed

    @property
    def _needs(self) -> Path:
        """It holds a digest of the last set-up's command and manifests."""
        return self.checkout.dirs.records / "needs"

    def _install(self, sandbox: Sandbox, command: str) -> CheckRun:
        with self._scratch_space():
            run, _ = self._run(sandbox, command, self.begin("setup"), "setup")
            scratch.keep_temporary_files(self.checkout.dirs)
        return run

    @cached_property
    def _sandbox(self) -> Sandbox:
        dirs, checkpoints = self.checkout.dirs, self.checkout.checkpoints
        common = replace(self.common, cwd=self.folder, grants=self._with_paths_inside())
        folders = map(common.inside, dict.fromkeys([*project_folders(self._files()), dirs.work]))
        own = [folder / inner for folder in folders for inner in (".venv/bin", "node_modules/.bin")]
        home = common.inside(dirs.home)
        path = [*own, home / ".local/bin", common.env["PATH"], dirs.tools]
        empty_out(dirs.tools)
        (uv := dirs.tools / "uv").write_text(f'#!/bin/sh\nexec {shlex.quote(uv_program())} "$@"\n')
        uv.chmod(0o755)
        repos = [
            checkpoints,
            *(submodule.checkpoints(checkpoints) for submodule in submodules_of(checkpoints)),
        ]
        objects = [one.path / inner for one in repos for inner in ("objects", "lfs/objects")]
        return common.allowing(
            read=[*objects, dirs.tools],
            write=[dirs.work, dirs.home],
            env={
                **self.common.firewall.registries.certificates.write(dirs.tools),
                "HOME": str(home),
                "PATH": os.pathsep.join(map(str, path)),
            },
        )

    def _with_paths_inside(self) -> Grants:
        dirs, grants = self.checkout.dirs, self.common.grants
        pairs = ((str(dirs.work), str(_INSIDE.work)), (str(dirs.home), str(_INSIDE.home)))
        if self.is_movable:
            return grants._replace(moved=pairs)
        # It may have been set up before the socket was granted.
        return grants._replace(links=(*grants.links, *((new, old) for old, new in pairs)))

    @property
    def words(self) -> set[str]:
        """Of its commands, and of the scripts that they run."""
        return self._files().words

    @property
    def _needs_compiling(self) -> bool:
        """Compiling all packages is wasted on a proof's single run, unless a metric times it."""
        dirs = self.checkout.dirs
        is_measured = any(part.commands for part in self.spec.parts.values())
        return is_measured or (isinstance(dirs, Workspace) and not stamp(dirs.home / _COMPILED))

    def _files(self) -> ProjectFiles:
        dirs = self.checkout.dirs
        return ProjectFiles(dirs.work, self.folder, self.spec.commands, GeneratedFiles(dirs))

    def _manifests(self) -> str:
        files = self._files()
        return json.dumps(manifest_stamps(files) | installed_sources(files, self.checkout.tracked))

    @contextmanager
    def _scratch_space(self) -> Iterator[None]:
        dirs = self.checkout.dirs
        dirs.unlock()
        scratch.clear_temporary_files(dirs)
        scratch.write_settings(dirs, self.settings_files)
        try:
            yield
        finally:
            dirs.unlock()
            scratch.clear_temporary_files(dirs)

    def _run(
        self, sandbox: Sandbox, command: str, transcript: Transcript, stage: Stage
    ) -> tuple[CheckRun, list[str]]:
        """With the paths that differ from the commit because of it."""
        self.checkout.note_uncommitted()
        limit, has_services = self.setup_limit if stage == "setup" else self.check_limit, True
        try:
            status = sandbox.run([SHELL, "-c", command], transcript, limit)
        except NoService:
            status, has_services = NOT_STARTED, False
        finally:
            changed = self.checkout.disown_changes(new_files_for_good=stage == "setup")
        # The checkout's own path means nothing to an operator.
        output = transcript.close().replace(f"{sandbox.inside(self.checkout.dirs.work)}/", "")
        run = CheckRun(command=command, exit_code=status, output=output)
        return run.but(commit=self.checkout.commit, lacks_a_service=not has_services), changed
