"""The title and body of a pull request, for a loop whose secrets have been masked."""

import re
from collections.abc import Iterator

from treadle_core.forges.markdown import inert, quoted
from treadle_core.jobs.hooks import JOB_HOOKS, DescriptionPart
from treadle_core.jobs.markdown import tests_by_fate
from treadle_core.loop.model import Loop
from treadle_core.text import one_line
from treadle_core.units import count, usd

MAX_BODY_CHARACTERS = 65_536
_MAX_TITLE_CHARACTERS = 100
_BEGIN, _END = "<!-- treadle:begin -->", "<!-- treadle:end -->"
_PROGRESS = re.compile(r"^(#+) *Progress *\n(.*?)(?=^(?!\1#)#+ |\Z)", re.I | re.M | re.S)


def title_of(loop: Loop) -> str:
    said = next(_from_features(loop, "Title"), loop.spec.goal)
    return inert(one_line(said.strip().partition("\n")[0] or loop.branch, _MAX_TITLE_CHARACTERS))


def body_of(loop: Loop, earlier: str = "") -> str:
    """What people wrote around Treadle's part of an `earlier` body is kept."""
    own = "\n\n".join([_BEGIN, *_paragraphs(loop), _END])
    before, _, rest = earlier.partition(_BEGIN)
    whole = before + ("\n\n" if before and not rest else "") + own + rest.partition(_END)[2]
    return whole if len(whole) <= MAX_BODY_CHARACTERS else own


def _paragraphs(loop: Loop) -> Iterator[str]:
    assert loop.checkpoint
    stat, progress = loop.checkpoint.stat, _PROGRESS.search(loop.notes.text)
    yield from _from_features(loop, "Closes")
    yield from ("## Goal", quoted(loop.spec.goal), "## Summary")
    if progress and progress[2].strip():
        yield quoted(progress[2])
    yield f"{stat}."
    yield from ("## Proof", *_proof(loop), "## Verdicts", *_from_features(loop, "Verdicts"))
    if loop.approved:
        yield f"An operator approved {loop.approved.commit}."
    yield "## Cost"
    spent = "Not reported by the agent" if loop.cost is None else usd(loop.cost)
    yield f"{spent}, in {count(loop.budget.ticks, 'tick')} of the Treadle loop `{loop.id}`."


def _proof(loop: Loop) -> Iterator[str]:
    assert loop.proof
    yield from _from_features(loop, "Proof")
    if loop.spec.check is None and not loop.traits.is_measured:
        yield f"No check: {loop.proof.commit} is done on the agent's word."
    if loop.spec.check:
        claim = "Verified, red to green: the check" if loop.went_red_to_green else "The check still"
        yield f"{claim} passes on a fresh checkout of {loop.proof.commit}."
        yield quoted(loop.spec.check)
    if loop.proof.tests and (named := "\n".join(tests_by_fate(loop.proof.tests))):
        yield quoted(named)
    if loop.proof.hidden_check_passed:
        yield "The hidden check passed."


def _from_features(loop: Loop, heading: DescriptionPart) -> Iterator[str]:
    return (text for hooks in JOB_HOOKS for under, text in hooks.describe(loop) if under == heading)
