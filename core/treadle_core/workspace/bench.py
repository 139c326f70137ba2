"""A checkout together with the sandbox in which its set-up, check and agent run."""

import json
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from treadle_core.config.hosts import EVERY_PUBLIC_HOST, Host
from treadle_core.files import empty_out
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Stage
from treadle_core.sandbox.cell import Cell, NoService
from treadle_core.sandbox.enter import NOT_STARTED, SHELL
from treadle_core.sandbox.toolchains import uv_program
from treadle_core.sandbox.transcript import Transcript
from treadle_core.setups.files import ProjectFiles
from treadle_core.setups.plan import (
    compiled_sources,
    manifest_stamps,
    project_folders,
    setup_command,
)
from treadle_core.workspace import scratch
from treadle_core.workspace.checkout import Checkout
from treadle_core.workspace.residue import Residue
from treadle_core.workspace.submodules import submodules_of
from treadle_core.workspace.summaries import count_skipped, read_summary

# These tools note the full path of their packages, and refuse or rebuild all if it changes.
_STORES = {"PNPM_HOME": ".local/share/pnpm", "CARGO_HOME": ".cargo", "GOPATH": "go"}


@dataclass(frozen=True)
class Bench:
    checkout: Checkout
    spec: Spec
    branch: str
    # Has what all of the loop's programs are granted, and none of this checkout's folders yet.
    common: Cell
    # For package managers, by their paths in a home folder.
    settings_files: Mapping[str, str]
    # The public hosts that set-up has needed on a base.
    setup_hosts: tuple[Host, ...]
    # Whether the base could be set up only by the lenient command.
    is_lenient: bool
    begin: Callable[[Stage], Transcript]
    setup_limit: timedelta
    check_limit: timedelta

    @property
    def folder(self) -> Path:
        return self.checkout.site.work / self.spec.workdir

    @contextmanager
    def for_the_agent(self) -> Iterator[Cell]:
        """With a home of its own, so that no check can read a key that it saves there."""
        site = self.checkout.site
        with self._scratch_space():
            scratch.share_with_agent(site)
            shared = {name: str(site.home / path) for name, path in _STORES.items()}
            env = {name: path for name, path in shared.items() if os.path.isdir(path)}  # noqa: PTH112
            cell = self._cell.allowing(
                write=[site.agent_home], env=env | {"HOME": str(site.agent_home)}
            )
            yield replace(cell, needs_services=False)

    def lay_out(self, commit: str) -> None:
        """Start afresh from this commit, with empty scratch folders."""
        self.begin("checkout")
        self.checkout.create(commit)
        if project := self.spec.project:
            for relative in project.copied:
                self.checkout.copy_in(Path(project.repo), relative)
        self.checkout.lend_git(self.branch)

    def set_up(self, *, is_trusted: bool = False) -> CheckRun | None:
        """Run set-up unless it has passed with these manifests. Returns the run if it failed.

        Code that no agent has touched `is_trusted`, and may reach any public host.
        """
        record = self.checkout.site.records / "set-up.json"
        if record.exists() and record.read_text() == self._manifests():
            return None
        if command := self.setup_command():
            public = (Host(EVERY_PUBLIC_HOST),) if is_trusted else self.setup_hosts
            firewall = self._cell.firewall.allowing(public=public)
            cell = replace(self._cell, firewall=firewall, services=())
            cell = cell.allowing(env={"UV_COMPILE_BYTECODE": "1"})
            run = self._run(cell, "setup", command, self.setup_limit)
            if not run.passed:
                return run
        record.write_text(self._manifests())
        return None

    def setup_command(self) -> str:
        return setup_command(self.spec.setup, self._files(), is_lenient=self.is_lenient)

    def check(self, command: str) -> CheckRun:
        run = self._run(self._cell, "check", command, self.check_limit)
        summary = read_summary(run.output)
        if summary is None or run.exit_code is None:
            return run
        run = run.but(ran=summary.ran, skipped=count_skipped(run.output))
        return run.but(failing=summary.failing) if summary.ran else run.but(ran_no_tests=True)

    def run_metric(self, command: str) -> CheckRun:
        return self._run(self._cell, "metric", command, self.check_limit)

    def run_hidden(self, command: str) -> bool:
        """Its output goes to the job's log, and nowhere else."""
        return self._run(self._cell, "hidden_check", command, self.check_limit).passed

    @cached_property
    def _cell(self) -> Cell:
        site, vault = self.checkout.site, self.checkout.vault
        folders = dict.fromkeys([*project_folders(self._files()), site.work])
        own = [folder / inner for folder in folders for inner in (".venv/bin", "node_modules/.bin")]
        path = [*own, site.home / ".local/bin", self.common.env["PATH"], site.tools]
        empty_out(site.tools)
        (uv := site.tools / "uv").write_text(f'#!/bin/sh\nexec {shlex.quote(uv_program())} "$@"\n')
        uv.chmod(0o755)
        vaults = [vault, *(submodule.vault(vault) for submodule in submodules_of(vault))]
        objects = [one.path / inner for one in vaults for inner in ("objects", "lfs/objects")]
        return replace(self.common, cwd=self.folder).allowing(
            read=[*objects, site.tools],
            write=[site.work, site.home],
            env={
                **self.common.firewall.registries.certificates.write(site.tools),
                "HOME": str(site.home),
                "PATH": os.pathsep.join(map(str, path)),
            },
        )

    def _files(self) -> ProjectFiles:
        spec, site = self.spec, self.checkout.site
        commands = (spec.check, spec.second_check, spec.metric.command if spec.metric else None)
        return ProjectFiles(site.work, self.folder, (*filter(None, commands),), Residue(site))

    def _manifests(self) -> str:
        files = self._files()
        return json.dumps(manifest_stamps(files) | compiled_sources(files, self.checkout.tracked))

    @contextmanager
    def _scratch_space(self) -> Iterator[None]:
        site = self.checkout.site
        site.unlock()
        scratch.clear_temporary_files(site)
        scratch.write_settings(site, self.settings_files)
        try:
            yield
        finally:
            site.unlock()
            scratch.clear_temporary_files(site)

    def _run(self, cell: Cell, stage: Stage, command: str, limit: timedelta) -> CheckRun:
        self.checkout.note_uncommitted()
        transcript, has_services = self.begin(stage), True
        try:
            with self._scratch_space():
                status = cell.run([SHELL, "-c", command], transcript, limit)
                if stage == "setup":
                    scratch.keep_temporary_files(self.checkout.site)
        except NoService:
            status, has_services = NOT_STARTED, False
        finally:
            self.checkout.disown_changes(new_files_for_good=stage == "setup")
        # The proof's folder is not the agent's, and neither means anything to an operator.
        output = transcript.close().replace(f"{self.checkout.site.work}/", "")
        return CheckRun(
            command=command, exit_code=status, output=output, lacks_a_service=not has_services
        )
