"""The title and body of a pull request."""

import html
import re
from collections.abc import Iterator

from treadle_core.excerpts import head, one_line
from treadle_core.loop.duties import Issue
from treadle_core.loop.model import Loop
from treadle_core.masking import Masker
from treadle_core.units import count, number, usd

MAX_BODY_CHARACTERS = 65_536
_MAX_TITLE_CHARACTERS = 100
# There are four quotations at most.
_MAX_QUOTED_CHARACTERS = 14_000
_BEGIN, _END = "<!-- treadle:begin -->", "<!-- treadle:end -->"
_PROGRESS = re.compile(r"^(#+) *Progress *\n(.*?)(?=^(?!\1#)#+ |\Z)", re.I | re.M | re.S)
# What begins a mention, a reference to an issue, or an image.
_LIVE = re.compile(r"@|#(?=[^\s#])|\bGH-|/(?:issues|pull)(?=/)|!(?=\[)", re.IGNORECASE)


def title_of(loop: Loop, mask: Masker) -> str:
    said = mask(loop.matter.title if isinstance(loop.matter, Issue) else loop.spec.goal)
    return inert(one_line(said.strip().partition("\n")[0] or loop.branch, _MAX_TITLE_CHARACTERS))


def body_of(loop: Loop, mask: Masker, earlier: str | None = None) -> str:
    """What people wrote around Treadle's part of an `earlier` body is kept."""
    own = "\n\n".join([_BEGIN, *_paragraphs(mask.model(loop)), _END])
    before, _, rest = (earlier or "").partition(_BEGIN)
    whole = before + ("\n\n" if before and not rest else "") + own + rest.partition(_END)[2]
    return whole if len(whole) <= MAX_BODY_CHARACTERS else own


def _paragraphs(loop: Loop) -> Iterator[str]:
    assert loop.checkpoint
    stat, progress = loop.checkpoint.stat, _PROGRESS.search(loop.notes.text)
    if isinstance(loop.matter, Issue):
        yield f"Closes #{loop.matter.number}."
    yield from ("## Goal", _quoted(loop.spec.goal), "## Summary")
    if progress and progress[2].strip():
        yield _quoted(progress[2])
    yield f"{stat}."
    yield from ("## Proof", *_proof(loop), "## Verdicts", *_verdicts(loop), "## Cost")
    spent = "Not reported by the agent" if loop.cost is None else usd(loop.cost)
    yield f"{spent}, in {count(loop.budget.ticks, 'tick')} of the Treadle loop `{loop.id}`."


def _proof(loop: Loop) -> Iterator[str]:
    assert loop.proof
    assert loop.baseline
    if climb := loop.climb:
        change = f"from {number(climb.start.value)} to {number(climb.best)}"
        yield f"The metric went {change}, with a noise of {number(climb.start.noise)}."
        yield _quoted(climb.metric.command)
    elif loop.spec.check is None:
        yield f"No check: {loop.proof.commit} is done on the agent's word."
    if loop.spec.check:
        claim = "Verified, red to green: the check" if loop.was_red else "The check still"
        yield f"{claim} passes on a fresh checkout of {loop.proof.commit}."
        yield _quoted(loop.spec.check)
    if loop.proof.hidden_check_passed:
        yield "The hidden check passed."


def _verdicts(loop: Loop) -> Iterator[str]:
    yield f"Review level: {loop.level.name}."
    if review := loop.present_round:
        said = ", ".join(verdict.decision for verdict in review.verdicts) or "no verdict"
        yield f"Round {review.number}: {said}."
        found = [*review.findings, *(note for verdict in review.verdicts for note in verdict.notes)]
        if found:
            yield _quoted("\n".join(f"- {f.path}:{f.line}: {f.text}" for f in found))
        if review.overruled == "accept":
            yield "An operator accepted it in the reviewers' place."
    if loop.approved:
        yield f"An operator approved {loop.approved.commit}."


def _quoted(text: str) -> str:
    lines = harmless(text).splitlines()
    return head("\n".join(f"> {line}" for line in lines), _MAX_QUOTED_CHARACTERS)


def harmless(text: str) -> str:
    return html.escape(inert(text.strip()), quote=False).replace("\\", "\\\\")


def inert(text: str) -> str:
    """A zero-width space, because GitHub also acts on code spans once they are in a commit."""
    return _LIVE.sub("\\g<0>\u200b", text)
