"""What CI says about one commit."""

import re
from dataclasses import dataclass

from treadle_core.excerpts import one_line, tail
from treadle_core.loop.shipments import Feedback
from treadle_core.masking import Masker
from treadle_core.shipping.pulls import Pulls
from treadle_core.shipping.shapes import CheckRun, Status
from treadle_core.shipping.trouble import Throttled, Trouble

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
    runs: list[CheckRun]
    statuses: list[Status]

    @classmethod
    async def of(cls, pulls: Pulls, commit: str) -> "Checks":
        """Both lists hold only the latest result under each name."""
        path = f"{pulls.repository}/commits/{commit}"
        return cls(
            await pulls.api.every(CheckRun, f"{path}/check-runs", under="check_runs"),
            await pulls.api.every(Status, f"{path}/status", under="statuses"),
        )

    @property
    def have_passed(self) -> bool:
        """A commit with no checks may be one whose checks have yet to start."""
        results = [run.conclusion for run in self.runs] + [each.state for each in self.statuses]
        return "success" in results and all(result in _HARMLESS for result in results)

    async def failures(self, pulls: Pulls, mask: Masker) -> list[Feedback]:
        heard = pulls.loop.feedback_heard
        runs = [r for r in self.runs if r.conclusion in _FAILED and f"check:{r.id}" not in heard]
        statuses = [
            s for s in self.statuses if s.state in _FAILED and f"status:{s.id}" not in heard
        ]
        found = [
            _failure(f"check:{run.id}", run.name, await _report(pulls, run), mask)
            for run in runs[:MAX_FAILURES]
        ]
        return found + [
            _failure(f"status:{s.id}", s.context, _joined(s.description, s.target_url), mask)
            for s in statuses[:MAX_FAILURES]
        ]


def _failure(key: str, name: str, text: str, mask: Masker) -> Feedback:
    title = f"CI failed: {one_line(mask(name), 200)}"
    return Feedback(id=key, kind="ci", title=title, text=tail(mask(text), MAX_LOG_CHARACTERS))


async def _report(pulls: Pulls, run: CheckRun) -> str:
    summary = _joined(run.output.title, run.output.summary, run.output.text)
    if run.app and run.app.slug != "github-actions":
        return summary
    try:
        # A job of GitHub Actions has the id of its check run.
        path = f"{pulls.repository}/actions/jobs/{run.id}/logs"
        log = _NOISE.sub("", await pulls.api.end_of(path, _LOG_WINDOW_BYTES))
    except Throttled:
        raise
    except Trouble as trouble:
        return _joined(summary, f"Its log could not be fetched. {trouble}")
    # The steps that clean up come after the failure, and would push it out of the excerpt.
    failing_part = _UP_TO_THE_LAST_ERROR.match(log)
    return _joined(summary, failing_part[0] if failing_part else log)


def _joined(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))
