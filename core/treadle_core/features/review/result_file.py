"""The result file of a reviewer or a critic."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, JsonValue, ValidationError

from treadle_core.agents.result_file import InvalidResultFile, read_answer
from treadle_core.loop.notes import MAX_QUESTION_CHARACTERS
from treadle_core.text import head, tail
from .finding_locations import FindingLocator, Location
from .verdicts import Advice, Decision, Finding, Verdict

MAX_FINDINGS = 20
MAX_FINDING_CHARACTERS = 1_000
MAX_ADVICE_CHARACTERS = 2_500


class _Review(BaseModel):
    verdict: Annotated[Decision, BeforeValidator(lambda word: str(word).strip().lower())]
    findings: list[JsonValue] | None = None


class _Finding(BaseModel):
    path: str
    line: int
    text: str


class _Critique(BaseModel):
    advice: str | None = None
    question: str | None = None


def read_verdict(file: Path, locator: FindingLocator) -> Verdict:
    answer = read_answer(file, _Review)
    placed: dict[Location, list[Finding]] = {"nowhere": [], "old code": [], "the change": []}
    for given in (answer.findings or [])[: 5 * MAX_FINDINGS]:
        with suppress(ValidationError):
            found = _Finding.model_validate(given)
            text = head(found.text.strip(), MAX_FINDING_CHARACTERS)
            finding = Finding(path=found.path.removeprefix("./"), line=found.line, text=text)
            placed[locator.place(finding.path, finding.line) if text else "nowhere"].append(finding)
    findings, notes = placed["the change"], placed["old code"]
    is_all_old = bool(notes) and len(notes) == len(answer.findings or [])
    if answer.verdict == "revise" and not findings and not is_all_old:
        raise InvalidResultFile(
            "It asked for changes, but named no line of the change that exists."
        )
    return Verdict(
        decision="accept" if answer.verdict == "revise" and is_all_old else answer.verdict,
        findings=tuple(findings[:MAX_FINDINGS]),
        notes=tuple(notes[:MAX_FINDINGS]),
    )


def read_advice(file: Path, printed: str, tick: int) -> Advice:
    """A critic that wrote no answer is taken at what it printed."""
    try:
        answer = read_answer(file, _Critique)
    except InvalidResultFile:
        return Advice(tick=tick, text=tail(printed.strip(), MAX_ADVICE_CHARACTERS))
    text = head((answer.advice or "").strip(), MAX_ADVICE_CHARACTERS)
    question = head((answer.question or "").strip(), MAX_QUESTION_CHARACTERS)
    return Advice(tick=tick, text=text, is_explicit=bool(text), question=question or None)
