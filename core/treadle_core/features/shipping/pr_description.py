"""What is written on a pull request, for a loop whose secrets have been masked."""

import re
import shlex
from collections.abc import Iterator

from treadle_core.forges.markdown import harmless, inert, quoted
from treadle_core.forges.model import Description, Feedback
from treadle_core.jobs.hooks import JOB_HOOKS, DescriptionPart
from treadle_core.jobs.markdown import fenced, tests_by_fate
from treadle_core.loop.model import Loop
from treadle_core.loop.transitions import evidence_of
from treadle_core.text import head, one_line
from treadle_core.units import count
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.commit_message import subject_of
from .state import ShippingState

MAX_BODY_CHARACTERS = 65_536
_BEGIN, _END = "<!-- treadle:begin -->", "<!-- treadle:end -->"
_MAX_STATUS_CHARACTERS = 140
_MAX_TEMPLATE_CHARACTERS = 10_000
# In the order in which GitHub looks.
_TEMPLATES = [
    f"{folder}pull_request_template{suffix}"
    for folder in (".github/", "", "docs/")
    for suffix in (".md", ".txt", "")
]
_FIRST_HEADING = re.compile(r"(?s)\s*(<!--.*?-->\s*)*#+ [^\n]*\n")


def description_of(loop: Loop, template: str) -> Description:
    def body(earlier: str | None) -> str:
        return body_of(loop, _with_a_place(template) if earlier is None else earlier)

    comments = [item for item in loop[ShippingState].feedback if item.kind == "comment"]
    replies = [(item, _reply(loop, item)) for item in comments]
    return Description(title_of(loop), body, _status(loop), replies)


def template_in(checkpoints: CheckpointRepo, commit: str) -> str:
    paths = {path.lower(): path for path in checkpoints.entries(commit)}
    path = next((paths[name] for name in _TEMPLATES if name in paths), None)
    text = (checkpoints.read(commit, path) or "") if path else ""
    return text.replace("\r\n", "\n")[:_MAX_TEMPLATE_CHARACTERS]


def how_to_reply(item: Feedback) -> str:
    return (
        f"Under `## Replies` in the state file, answer it with a line `- {item.id}: …` that says "
        "what you did, or why not."
    )


def title_of(loop: Loop) -> str:
    """Where each step has a commit, the agent's title tells of the last one alone."""
    own = None if loop.traits.milestones else loop.account.title
    said = own or next(_from_features(loop, "Title"), loop.spec.goal)
    # It becomes the subject of a squashed commit.
    return inert(subject_of(said.strip() or loop.branch))


def body_of(loop: Loop, earlier: str = "") -> str:
    """What people wrote around Treadle's part of an `earlier` body is kept."""
    own = "\n\n".join([_BEGIN, *_paragraphs(loop), _END])
    before, _, rest = earlier.partition(_BEGIN)
    whole = before + ("\n\n" if before and not rest else "") + own + rest.partition(_END)[2]
    return whole if len(whole) <= MAX_BODY_CHARACTERS else own


def _with_a_place(template: str) -> str:
    """Treadle's part goes under the first heading. The boxes are for a person to tick."""
    cut = heading.end() if (heading := _FIRST_HEADING.match(template)) else 0
    before, after = template[:cut].strip(), template[cut:].strip()
    return "\n\n".join(filter(None, [before, _BEGIN + _END, after]))


def _reply(loop: Loop, item: Feedback) -> str:
    shipped = loop[ShippingState].shipment
    is_unchanged = shipped is not None and shipped.commit == loop.commit
    line = re.search(rf"(?m)^\W*{re.escape(item.id)}\b\W*(.+(?:\n +\S.*)*)", loop.notes.text)
    about = "" if item.thread else f"{quoted(one_line(item.text, 200))}\n\n"
    news = "Nothing was changed." if is_unchanged else f"Pushed {loop.commit}."
    said = harmless(head(line[1] if line else loop.notes.summary, 2_000))
    return f"{about}{news} " + (
        f"The agent says:\n\n{said}" if said else "The agent gave no reason."
    )


def _status(loop: Loop) -> str | None:
    if loop.spec.check is None:
        return None
    result = "Verified" if evidence_of(loop) == "verified" else "Passes, but is not verified"
    whole = f"{result}. To repeat: {_verify_command(loop)}"
    fits = len(whole) <= _MAX_STATUS_CHARACTERS and whole.isprintable() and whole.isascii()
    return whole if fits else whole.partition(" --check")[0]


def _verify_command(loop: Loop) -> str:
    check = shlex.quote(loop.spec.check or "")
    return f"treadle verify {loop.commit[:12]} --base {loop.base[:12]} --check {check}"


def _paragraphs(loop: Loop) -> Iterator[str]:
    assert loop.checkpoint
    yield from _from_features(loop, "Closes")
    yield from ("## Goal", quoted(loop.spec.goal), "## Summary")
    # After the first push, the notes may tell of the latest fix alone.
    state = loop[ShippingState]
    is_new = state.shipment is None or state.shipment.commit != loop.commit
    summaries = (state.first_summary, *state.later_summaries, loop.account.summary * is_new)
    yield from (quoted(head(text, 6_000)) for text in dict.fromkeys(summaries) if text)
    yield f"{loop.checkpoint.stat}."
    yield from ("## Proof", *_proof(loop), "## Verdicts", *_from_features(loop, "Verdicts"))
    if loop.approved:
        yield f"An operator approved {loop.approved.commit}."
    yield "## Cost"
    spent = "Not reported by the agent" if loop.cost is None else loop.cost_in_words
    ticks = count(loop.budget.ticks, "tick")
    yield f"{spent.capitalize()}, in {ticks} of the Treadle loop `{loop.id}`."


def _proof(loop: Loop) -> Iterator[str]:
    assert loop.proof
    yield from _from_features(loop, "Proof")
    if loop.spec.check is None and not loop.traits.is_measured:
        yield f"No check: {loop.proof.commit} is done on the agent's word."
    if loop.spec.check:
        claim = "Verified, red to green: the check" if loop.went_red_to_green else "The check still"
        yield f"{claim} passes on a fresh checkout of {loop.proof.commit}."
        yield "To repeat the proof:"
        yield fenced(inert(_verify_command(loop)))
    if loop.proof.tests and (named := "\n".join(tests_by_fate(loop.proof.tests))):
        yield quoted(named)
    if loop.proof.hidden_check_passed:
        yield "The hidden check passed."


def _from_features(loop: Loop, heading: DescriptionPart) -> Iterator[str]:
    return (text for hooks in JOB_HOOKS for under, text in hooks.describe(loop) if under == heading)
