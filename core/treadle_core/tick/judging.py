"""Reviewers, critics and reflectors. Each gets a checkout that is then thrown away."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from treadle_core.agents.acp.agent import AcpAgent
from treadle_core.agents.command import CommandAgent
from treadle_core.agents.protocol import Prompt
from treadle_core.agents.result_file import Nonsense
from treadle_core.files import remove
from treadle_core.loop.outcomes import (
    Advised,
    AgentEnd,
    Chosen,
    Crashed,
    Failed,
    Interrupted,
    OverLimit,
    Reflected,
    Returned,
    Reviewed,
)
from treadle_core.loop.states import Choose
from treadle_core.loop.verdicts import Advice
from treadle_core.review.anchors import Anchors
from treadle_core.review.answers import read_advice, read_choice, read_verdict
from treadle_core.review.drafts import read_drafts
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.supervisor import CutShort
from treadle_core.tick.briefs import (
    choosers_prompt,
    critics_prompt,
    reflectors_prompt,
    reviewers_prompt,
)
from treadle_core.tick.context import Context
from treadle_core.tick.shift import Role, run_agent
from treadle_core.tick.state_file import write_notes
from treadle_core.workspace.places import Workspace
from treadle_core.workspace.protection import with_the_bases_agent


def review(job: Context) -> Reviewed:
    assert job.loop.baseline
    assert job.loop.checkpoint
    anchors = Anchors(job.vault, job.loop.baseline.start.commit, job.loop.checkpoint.commit)
    with _room(job) as room:
        end, _ = _hear(job, "reviewer", room, reviewers_prompt(job, room))
        if not isinstance(end, Returned):
            return Reviewed(end=end, trouble=_trouble(end))
        try:
            return Reviewed(end=end, verdict=read_verdict(room.result_file, anchors))
        except Nonsense as nonsense:
            return Reviewed(end=end, trouble=str(nonsense))


def critique(job: Context) -> Advised:
    tick = job.loop.budget.ticks
    with _room(job) as room:
        end, printed = _hear(job, "critic", room, critics_prompt(job, room))
        if not isinstance(end, Returned):
            return Advised(end=end, advice=Advice(tick=tick))
        return Advised(end=end, advice=read_advice(room.result_file, printed, tick))


def choose(job: Context, among: Choose) -> Chosen:
    assert job.loop.baseline
    at_the_base = job.loop.baseline.start.commit
    with _room(job) as room:
        prompt = choosers_prompt(job, room, among.contenders)
        end, _ = _hear(job, "reviewer", room, prompt, at_the_base)
        with suppress(Nonsense):
            if isinstance(end, Returned):
                place, why = read_choice(room.result_file, len(among.contenders))
                return Chosen(end=end, attempt=among.contenders[place].id, why=why)
        return Chosen(end=end)


def reflect(job: Context) -> Reflected:
    with _room(job) as room:
        end, _ = _hear(job, "reflector", room, reflectors_prompt(job, room))
        drafts = read_drafts(room.result_file) if isinstance(end, Returned) else ()
        return Reflected(drafts=tuple(one for one in drafts if job.mask.model(one) == one))


def abandon(job: Context) -> Interrupted:
    """For a run whose process died: its cost is kept, and nothing that it said."""
    with _room(job) as room:
        if job.order.agent and job.journal.agent_began:
            job.order.agent.settle_up(room, job.journal)
    return Interrupted()


@contextmanager
def _room(job: Context) -> Iterator[Workspace]:
    room = Workspace(job.workspace.proof.path)
    try:
        yield room
    finally:
        remove(room.path)


def _hear(
    job: Context, role: Role, room: Workspace, prompt: Prompt, commit: str | None = None
) -> tuple[AgentEnd, str]:
    bench = job.bench_at(room)
    bench.lay_out(commit or _to_judge(job))
    if role != "reflector":
        bench.set_up()
    remove(room.desk)
    room.desk.mkdir()
    write_notes(room.state_file, job.loop.notes.text)
    end, printed = run_agent(job, role, bench, room, prompt)
    if isinstance(end, Interrupted):
        raise CutShort
    if isinstance(end, OverLimit):
        raise LimitPassed(end)
    return end, printed


def _to_judge(job: Context) -> str:
    """A change must not choose its own judge."""
    loop, agent = job.loop, job.order.agent
    assert loop.baseline
    assert loop.checkpoint
    command = shlex.join(agent.command) if isinstance(agent, CommandAgent | AcpAgent) else ""
    span = (loop.baseline.start.commit, loop.checkpoint.commit)
    return with_the_bases_agent(job.vault, *span, command, loop.spec.workdir)


def _trouble(end: AgentEnd) -> str:
    if isinstance(end, Crashed | Failed):
        return end.detail
    return "It ran out of time." if end.kind == "timed_out" else "It was cut off."
