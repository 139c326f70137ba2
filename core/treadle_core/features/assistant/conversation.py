"""The other loops of the conversation in which something is asked."""

from collections.abc import Iterator

from sqlalchemy import select

from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.origin import Origin
from treadle_core.store.reader import IS_LISTED, Reader, newest_loops
from treadle_core.store.tables import cards, loops
from treadle_core.text import head
from treadle_core.units import usd
from .state import AssistantState, asked_of

MOST_LOOPS = 10


def in_the_thread(store: Reader, origin: Origin) -> list[Loop]:
    """Newest first."""
    if not origin.thread:
        return []
    here = select(cards.c.loop_id).where(
        cards.c.channel == origin.channel, cards.c.root == origin.thread
    )
    return newest_loops(store.connection, loops.c.id.in_(here), limit=MOST_LOOPS + 1)


def around(store: Reader, loop: Loop) -> list[Loop]:
    """Those of its thread, or else of its channel. In a terminal, those of its project."""
    origin, project = loop.origin, loop.spec.project
    if found := [one for one in in_the_thread(store, origin) if one.id != loop.id]:
        return found
    here = loops.c.id.in_(select(cards.c.loop_id).where(cards.c.channel == origin.channel))
    near = here if origin.channel else loops.c.project == (project.name if project else None)
    others = (loops.c.id != loop.id, IS_LISTED)
    found = newest_loops(store.connection, near, *others, limit=MOST_LOOPS)
    return [one for one in found if origin.channel or one.spec.repo == loop.spec.repo]


def described(loop: Loop) -> Iterator[str]:
    asked, state = asked_of(loop), loop[AssistantState]
    if asked and asked.is_withdrawn:
        return
    if asked and not state.proposal:
        yield f"## An earlier question\n{head(asked.text, 1_000)}"
        yield f"The answer: {head(state.answer, 4_000) or 'none'}"
        return
    project = loop.spec.project.name if loop.spec.project else "no project"
    why = "verified" if loop.is_verified else loop.reason
    yield f"## Loop {loop.id} ({project}): {loop.phase}{f', {why}' if why else ''}"
    yield f"Goal: {head(loop.spec.goal, 1_000)}"
    yield f"It has used {loop.budget.ticks} ticks and {usd(loop.budget.spent)}."
    if isinstance(loop.state, Failed):
        yield f"{loop.state.detail}\n{head(loop.state.output, 1_000)}"
    if run := loop.proof.run if loop.proof else loop.check:
        yield f"Its check, `{head(run.command, 300)}`, {run.result}."
    if loop.checkpoint and loop.has_a_change and loop.leaves_work:
        paths = ", ".join(loop.checkpoint.first_paths)
        yield f"Branch {loop.branch}: {loop.checkpoint.stat} ({paths})"
    if loop.last_tick:
        yield f"Its agent's notes:\n{head(loop.notes.text, 3_000)}"
