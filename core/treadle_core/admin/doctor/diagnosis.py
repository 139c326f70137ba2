"""The result of one of the doctor's checks."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from treadle_core.errors import Refused
from treadle_core.frozen import Frozen


class Diagnosis(Frozen):
    check: str
    status: Literal["ok", "skipped", "warning", "failed"]
    detail: str
    fix: str | None = None
    # The end of what a program printed, where that explains the finding.
    output: str | None = None


def ok(check: str, detail: str) -> Diagnosis:
    return Diagnosis(check=check, status="ok", detail=detail)


def skipped(check: str, detail: str) -> Diagnosis:
    return Diagnosis(check=check, status="skipped", detail=detail)


def warning(check: str, detail: str, fix: str, output: str = "") -> Diagnosis:
    return Diagnosis(check=check, status="warning", detail=detail, fix=fix, output=output or None)


def failed(check: str, detail: str, fix: str, output: str = "") -> Diagnosis:
    return Diagnosis(check=check, status="failed", detail=detail, fix=fix, output=output or None)


def guarded(
    check: str, examine: Callable[[], Iterable[Diagnosis]], fix: str
) -> Iterator[Diagnosis]:
    """Turns whatever ends one check into a finding, so that the next one still runs.

    A refusal gives its cause in one sentence and its advice after it. `fix` is for all else.
    """
    try:
        yield from examine()
    except Refused as refusal:
        cause, _, advice = str(refusal).partition(". ")
        yield failed(check, f"{cause.removesuffix('.')}.", advice or fix)
    except Exception as error:
        yield failed(check, f"This could not be checked: {error}", fix)
