"""A checkout together with the sandbox in which its set-up and check run."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Stage
from treadle_core.sandbox.cell import Cell
from treadle_core.sandbox.transcript import Transcript
from treadle_core.workspace.checkout import Checkout
from treadle_core.workspace.setups import lock_stamps, setup_command
from treadle_core.workspace.summaries import count_skipped, read_summary

_SHELL = shutil.which("bash", path=os.defpath) or "/bin/sh"


@dataclass(frozen=True)
class Bench:
    checkout: Checkout
    spec: Spec
    branch: str
    # Has what all of the loop's programs are granted, and no folder of its own yet.
    common: Cell
    begin: Callable[[Stage], Transcript]
    setup_limit: timedelta
    check_limit: timedelta
    shorten: Callable[[Path], Path]

    @property
    def folder(self) -> Path:
        return self.checkout.site.work / self.spec.workdir

    @cached_property
    def cell(self) -> Cell:
        site, vault = self.checkout.site, self.checkout.vault
        folders = dict.fromkeys([self.folder, site.work])
        tools = [str(f / inner) for f in folders for inner in (".venv/bin", "node_modules/.bin")]
        return self.common.within(self.folder).allowing(
            read=[vault.path / "objects", vault.path / "lfs/objects"],
            write=[site.work, site.home, site.tmp],
            env={
                "HOME": str(site.home),
                "TMPDIR": str(self.shorten(site.tmp)),
                "PATH": os.pathsep.join([*tools, self.common.env["PATH"]]),
            },
        )

    def lay_out(self, commit: str) -> None:
        """Start afresh from this commit, with empty scratch folders."""
        self.begin("checkout")
        self.checkout.create(commit)
        if project := self.spec.project:
            for relative in project.copied:
                self.checkout.copy_in(Path(project.repo), relative)
        self.checkout.lend_git(self.branch)

    def set_up(self) -> CheckRun | None:
        """Run set-up unless it has passed with these lock files. Returns the run if it failed."""
        record = self.checkout.site.records / "set-up.json"
        if record.exists() and record.read_text() == self._lock_files():
            return None
        if command := setup_command(self.spec.setup, self.folder):
            run = self._run("setup", command, self.setup_limit)
            if not run.passed:
                return run
        record.write_text(self._lock_files())
        return None

    def check(self, command: str) -> CheckRun:
        run = self._run("check", command, self.check_limit)
        summary = read_summary(run.output)
        if summary is None or run.exit_code is None:
            return run
        run = run.but(ran=summary.ran, skipped=count_skipped(run.output))
        return run.but(failing=summary.failing) if summary.ran else run.but(ran_no_tests=True)

    def run_metric(self, command: str) -> CheckRun:
        return self._run("metric", command, self.check_limit)

    def run_hidden(self, command: str) -> bool:
        """Its output goes to the job's log, and nowhere else."""
        return self._run("hidden_check", command, self.check_limit).passed

    def _lock_files(self) -> str:
        """A monorepo often has one lock file at its root for all of its folders."""
        return json.dumps([lock_stamps(self.folder), lock_stamps(self.checkout.site.work)])

    def _run(self, stage: Stage, command: str, limit: timedelta) -> CheckRun:
        self.checkout.note_uncommitted()
        transcript = self.begin(stage)
        try:
            status = self.cell.run([_SHELL, "-c", command], transcript, limit)
        finally:
            self.checkout.disown_changes(new_files_for_good=stage == "setup")
        # The proof's folder is not the agent's, and neither means anything to an operator.
        output = transcript.close().replace(f"{self.checkout.site.work}/", "")
        return CheckRun(command=command, exit_code=status, output=output)
