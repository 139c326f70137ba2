"""Reads the CI results of one commit, and turns each failure into feedback with its log."""

import re
from dataclasses import dataclass, field
from http import HTTPStatus

from treadle_core.forges.model import (
    CiResult,
    Feedback,
    ForgeError,
    ForgeRateLimited,
    ForgeRejected,
)
from treadle_core.masking import Masker
from treadle_core.text import one_line, tail
from .models import CiRun, CommitStatus, WorkflowRun
from .pulls import PROOF_CONTEXT, Pulls
from .transport import unless_rejected

MAX_FAILURES = 5
MAX_LOG_CHARACTERS = 6_000
_LOG_WINDOW_BYTES = 1 << 18
# A run that was cancelled, or that waits for a person, is neither.
_FAILED = ("failure", "timed_out", "startup_failure", "error")
_HARMLESS = ("success", "neutral", "skipped")
_NO_FAILED_JOB = "None of its jobs has failed, so the workflow's file may be at fault."
_NOISE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]|[\0\r]", re.MULTILINE)
_UP_TO_THE_LAST_ERROR = re.compile(r".*##\[error][^\n]*", re.DOTALL)


@dataclass(frozen=True)
class Checks:
    runs: list[CiRun]
    statuses: list[CommitStatus]
    # One that is waiting, or that could not start, has no check run.
    workflows: list[WorkflowRun] = field(default_factory=list)

    @classmethod
    async def of(cls, pulls: Pulls, commit: str) -> "Checks":
        """GitHub gives the latest status under each name, and the latest run in each suite."""
        api, path = pulls.api, f"{pulls.repository}/commits/{commit}"
        workflows = await _workflows(pulls, commit)
        try:
            runs = await api.every(CiRun, f"{path}/check-runs", under="check_runs")
        except ForgeRejected as rejected:
            # A fine-grained token cannot read checks, but can read the jobs of GitHub Actions.
            if rejected.status != HTTPStatus.FORBIDDEN or workflows is None:
                raise
            runs = [job for one in workflows for job in await _jobs(pulls, one)]
        statuses = await api.every(CommitStatus, f"{path}/status", under="statuses")
        others = [status for status in statuses if status.context != PROOF_CONTEXT]
        return cls(runs, others, workflows or [])

    @property
    def result(self) -> CiResult:
        """A commit with no checks may be one whose checks have yet to start."""
        runs = [run for run in self.runs if not self._was_replaced(run)]
        results = [one.conclusion for one in runs] + [one.conclusion for one in self.workflows]
        results += [status.state for status in self.statuses]
        if any(result in _FAILED for result in results):
            return "failed"
        if any(result not in _HARMLESS for result in results):
            return "running"
        return "passed" if "success" in results else "none"

    async def after_a_second_try(self, pulls: Pulls, asked: set[int]) -> "Checks":
        """Has each failed workflow run again, once. Meanwhile its jobs count as running.

        `asked` has those for which that was done, since GitHub takes a moment to show it.
        """
        first_tries = [one for one in self.workflows if one.run_attempt == 1]
        for one in first_tries:
            if one.conclusion in ("failure", "timed_out") and one.id not in asked:
                with unless_rejected(403, 404):
                    path = f"{pulls.repository}/actions/runs/{one.id}/rerun-failed-jobs"
                    await pulls.api.tell("POST", path)
                    asked.add(one.id)
        held = [one for one in first_tries if one.id in asked]
        held += [one for one in self.workflows if one.conclusion is None]
        suites, running = {one.check_suite_id for one in held} - {None}, {"conclusion": None}
        return Checks(
            [run.model_copy(update=running) if run.suite in suites else run for run in self.runs],
            self.statuses,
            [one.model_copy(update=running) if one in held else one for one in self.workflows],
        )

    def _was_replaced(self, run: CiRun) -> bool:
        """A failed run never is: its namesake may belong to another workflow."""
        return run.conclusion == "cancelled" and any(
            (other.app, other.name) == (run.app, run.name) and other.conclusion != "cancelled"
            for other in self.runs
        )

    async def failures(self, pulls: Pulls, mask: Masker) -> list[Feedback]:
        heard = pulls.branch.heard
        runs = [r for r in self.runs if r.conclusion in _FAILED and f"check:{r.id}" not in heard]
        statuses = [
            s for s in self.statuses if s.state in _FAILED and f"status:{s.id}" not in heard
        ]
        found = [
            _failure(
                f"check:{run.id}", run.name, _page(pulls, run), await _report(pulls, run), mask
            )
            for run in runs[:MAX_FAILURES]
        ]
        explained = {run.suite for run in self.runs if run.conclusion in _FAILED}
        found += [
            _failure(key, one.name or "a workflow", one.html_url, _NO_FAILED_JOB, mask)
            for one in self.workflows
            if one.conclusion in _FAILED and one.check_suite_id not in explained
            if (key := f"workflow:{one.id}:{one.run_attempt}") not in heard
        ][:MAX_FAILURES]
        return found + [
            _failure(f"status:{s.id}", s.context, s.target_url, s.description or "", mask)
            for s in statuses[:MAX_FAILURES]
        ]


async def _workflows(pulls: Pulls, commit: str) -> list[WorkflowRun] | None:
    """The latest run of each. None if they may not be read."""
    with unless_rejected(403, 404):
        path = f"{pulls.repository}/actions/runs"
        runs = await pulls.api.every(WorkflowRun, path, under="workflow_runs", head_sha=commit)
        oldest_first = sorted(runs, key=lambda run: run.id)
        return [*{(run.workflow_id, run.event): run for run in oldest_first}.values()]
    return None


async def _jobs(pulls: Pulls, workflow: WorkflowRun) -> list[CiRun]:
    path = f"{pulls.repository}/actions/runs/{workflow.id}/jobs"
    jobs = await pulls.api.every(CiRun, path, under="jobs")
    return [job.model_copy(update={"suite": workflow.check_suite_id}) for job in jobs]


def _failure(key: str, name: str, url: str | None, report: str, mask: Masker) -> Feedback:
    title = f"CI failed: {one_line(mask(name), 200)}"
    text = _joined(url and one_line(mask(url), 500), tail(mask(report), MAX_LOG_CHARACTERS))
    link = url if url and re.fullmatch(r"https?://\S{1,500}", url) and mask(url) == url else None
    return Feedback(id=key, kind="ci", title=title, text=text, url=link)


def _page(pulls: Pulls, run: CiRun) -> str:
    return f"{pulls.api.access.site.origin}/{pulls.branch.target.repository}/runs/{run.id}"


async def _report(pulls: Pulls, run: CiRun) -> str:
    summary = _joined(run.output.title, run.output.summary, run.output.text)
    if run.app and run.app.slug != "github-actions":
        return summary
    try:
        # A job of GitHub Actions has the id of its check run.
        path = f"{pulls.repository}/actions/jobs/{run.id}/logs"
        log = _NOISE.sub("", await pulls.api.end_of(path, _LOG_WINDOW_BYTES))
    except ForgeRateLimited:
        raise
    except ForgeError as error:
        return _joined(summary, f"Its log could not be fetched. {error}")
    # The steps that clean up come after the failure, and would push it out of the excerpt.
    failing_part = _UP_TO_THE_LAST_ERROR.match(log)
    return _joined(summary, failing_part[0] if failing_part else log)


def _joined(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))
