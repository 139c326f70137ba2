"""The result file of a reviewer or a critic."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, JsonValue, ValidationError

from treadle_core.agents.result_file import MAX_BYTES, InvalidResultFile, read_answer
from treadle_core.files import read_untrusted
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


def _first_line(given: object) -> int:
    """Models also write ranges, such as "12-14"."""
    return int(found[0]) if (found := re.search(r"\d{1,9}", str(given))) else 0


class _Finding(BaseModel):
    path: str
    line: Annotated[int, BeforeValidator(_first_line)] = 0
    text: str


class _Critique(BaseModel):
    advice: str | None = None
    question: str | None = None


def objects(file: Path) -> bool:
    """Whether it is against the change, however little else of its answer can be used."""
    written = read_untrusted(file, MAX_BYTES) or b""
    return re.search(rb"""(?i)verdict\W+(revise|reject)""", written) is not None


def read_verdict(file: Path, locator: FindingLocator) -> Verdict:
    answer = read_answer(file, _Review)
    placed: dict[Location, list[Finding]] = {"nowhere": [], "old code": [], "the change": []}
    for given in (answer.findings or [])[: 5 * MAX_FINDINGS]:
        with suppress(ValidationError):
            found = _Finding.model_validate(given)
            text = head(found.text.strip(), MAX_FINDING_CHARACTERS)
            finding = Finding(
                path=head(found.path.removeprefix("./"), 300), line=found.line, text=text
            )
            if text:
                placed[locator.place(finding.path, finding.line)].append(finding)
    # A change can break code that it does not touch, so an objection stands wherever it points.
    is_accepted, in_change = answer.verdict == "accept", placed["the change"]
    findings = in_change if is_accepted else [*in_change, *placed["old code"], *placed["nowhere"]]
    if answer.verdict == "revise" and not findings:
        raise InvalidResultFile("It asked for changes, but gave no finding.")
    return Verdict(
        decision=answer.verdict,
        findings=tuple(findings[:MAX_FINDINGS]),
        notes=tuple(placed["old code"][:MAX_FINDINGS]) if is_accepted else (),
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
