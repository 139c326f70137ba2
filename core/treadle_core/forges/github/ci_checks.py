"""Reads the CI results of one commit, and turns each failure into feedback with its log."""

import re
from dataclasses import dataclass

from treadle_core.forges.model import Feedback, ForgeError, ForgeRateLimited
from treadle_core.masking import Masker
from treadle_core.text import one_line, tail
from .models import CiRun, CommitStatus
from .pulls import Pulls

MAX_FAILURES = 5
MAX_LOG_CHARACTERS = 6_000
_LOG_WINDOW_BYTES = 1 << 18
# A run that was cancelled, or that waits for a person, is neither.
_FAILED = ("failure", "timed_out", "startup_failure", "error")
_HARMLESS = ("success", "neutral", "skipped")
_NOISE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]|[\0\r]", re.MULTILINE)
_UP_TO_THE_LAST_ERROR = re.compile(r".*##\[error][^\n]*", re.DOTALL)


@dataclass(frozen=True)
class Checks:
    runs: list[CiRun]
    statuses: list[CommitStatus]

    @classmethod
    async def of(cls, pulls: Pulls, commit: str) -> "Checks":
        """GitHub gives the latest status under each name, and the latest run in each suite."""
        path = f"{pulls.repository}/commits/{commit}"
        return cls(
            await pulls.api.every(CiRun, f"{path}/check-runs", under="check_runs"),
            await pulls.api.every(CommitStatus, f"{path}/status", under="statuses"),
        )

    @property
    def have_passed(self) -> bool:
        """A commit with no checks may be one whose checks have yet to start."""
        runs = [run for run in self.runs if not self._was_replaced(run)]
        results = [run.conclusion for run in runs] + [each.state for each in self.statuses]
        return "success" in results and all(result in _HARMLESS for result in results)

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
        return found + [
            _failure(f"status:{s.id}", s.context, s.target_url, s.description or "", mask)
            for s in statuses[:MAX_FAILURES]
        ]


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
