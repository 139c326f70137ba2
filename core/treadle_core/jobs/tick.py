"""One tick: the agent, a checkpoint, the check."""

from contextlib import suppress

from treadle_core.files import empty_out
from treadle_core.forges.markdown import inert
from treadle_core.loop.evidence import CheckRun, IgnoredFiles
from treadle_core.loop.outcomes import AgentEnd, Failed, Interrupted, OverLimit, Returned, Ticked
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.sandboxed_runner import SandboxBroken
from treadle_core.sandbox.supervisor import CutShort
from treadle_core.text import one_line
from treadle_core.workspace.generated_files import GeneratedFiles
from treadle_core.workspace.git import GitError
from treadle_core.workspace.ignored_files import (
    MOST_FILES,
    kept_copies,
    only_in_the_checkout,
    put_back,
)
from treadle_core.workspace.stash import pop_stash
from .context import JobContext
from .hooks import JOB_HOOKS
from .messages import TickChannel, lay_out_mail
from .run_agent import run_agent
from .state_file import for_next_tick, read_notes, write_notes
from .tick_prompt import build_prompt


def tick(ctx: JobContext) -> Ticked:
    _get_ready(ctx)
    ticked = _work_and_check(ctx)
    with suppress(OSError):
        GeneratedFiles(ctx.workspace).write_down(ctx.workspace.generated)
    return ticked


def _work_and_check(ctx: JobContext) -> Ticked:
    channel = TickChannel(ctx)
    end, output = run_agent(ctx, ctx.runner, ctx.workspace, build_prompt(ctx), channel)
    ticked = channel.added_to(keep_work(ctx, end, output))
    if isinstance(ticked.end, Interrupted | OverLimit | Failed):
        return ticked
    try:
        checked = ticked.but(check=_check(ctx, ticked))
        for hooks in JOB_HOOKS:
            checked = hooks.after_check(ctx, checked)
        return checked
    except CutShort:
        return ticked.but(end=Interrupted())
    except LimitPassed as passed:
        return ticked.but(end=passed.outcome)
    except (GitError, OSError, SandboxBroken) as error:
        return ticked.but(end=Failed(cause="internal", detail=f"The check could not run: {error}"))


def has_checkout(ctx: JobContext) -> bool:
    """It has none once it has ended, or in a home that was restored from a backup."""
    return (ctx.workspace.records / "head").exists()


def lay_out_again(ctx: JobContext, *, sets_up: bool = True) -> None:
    """With what the last checkout held beyond its commit."""
    commit, unsaved = ctx.loop.workpiece.commit, ctx.workspace.unsaved
    ctx.runner.lay_out(commit)
    tracked = {*ctx.runner.checkout.tracked()}
    GeneratedFiles(ctx.workspace).take_over(ctx.workspace.generated, tracked)
    if sets_up:
        ctx.runner.set_up()
    put_back(ctx.workspace, tracked)
    ctx.runner.checkout.keep_ignoring({*kept_copies(ctx.workspace)} - tracked)
    if unsaved.exists():
        changed, tree = unsaved.read_text().split()
        if ctx.checkpoints.have_the_same_files(changed, commit):
            ctx.runner.checkout.change_to(tree)
        unsaved.unlink()


def _get_ready(ctx: JobContext) -> None:
    if ctx.supervisor.is_cut:
        raise CutShort
    ctx.workspace.discard(ctx.workspace.proved.path)
    for hooks in JOB_HOOKS:
        hooks.before_tick(ctx)
    checkout = ctx.runner.checkout
    if not has_checkout(ctx):
        lay_out_again(ctx)
    elif checkout.commit != ctx.loop.workpiece.commit:
        checkout.follow(ctx.loop.workpiece.commit)
    checkout.lend_git(ctx.loop.branch)
    if ctx.loop.notes.status == "done" or ctx.loop.streaks.interruptions:
        # The last tick ran no check, and so has not installed what it added.
        ctx.runner.set_up()
    empty_out(ctx.workspace.agent_files)
    write_notes(ctx.workspace.state_file, for_next_tick(ctx.loop.notes))
    lay_out_mail(ctx.loop, ctx.workspace)


def keep_work(ctx: JobContext, end: AgentEnd, output: str) -> Ticked:
    loop = ctx.loop
    ctx.journal.begin("checkpoint")
    message = f"Tick {loop.budget.ticks + 1}: {inert(one_line(ctx.mask(loop.spec.goal), 60))}"
    notes = read_notes(ctx.workspace.state_file, earlier=for_next_tick(loop.notes))
    ticked = Ticked(end=end, checkpoint=loop.workpiece, notes=notes, output=output)
    # A commit would store a second time whatever filled the disk, and for good.
    if isinstance(end, OverLimit) and end.limit == "disk":
        return ticked
    try:
        if not isinstance(end, Returned):
            pop_stash(ctx.checkpoints, ctx.workspace.work)
        saved = ctx.runner.checkout.save(loop.base, loop.workpiece, message)
        ticked = ticked.but(ignored=_ignored_files(ctx))
    except (GitError, OSError) as error:
        detail = f"The tick's work could not be committed, and is kept for a resume: {error}"
        return ticked.but(end=Failed(cause="internal", detail=detail))
    ticked = ticked.but(checkpoint=saved)
    ctx.keep_outputs(ctx.workspace)
    for hooks in JOB_HOOKS:
        ticked = hooks.add_to_tick(ctx, ticked)
    return ticked


def _ignored_files(ctx: JobContext) -> IgnoredFiles | None:
    place = ctx.workspace.ignored_files
    names = tuple(kept_copies(ctx.workspace))
    left = tuple(only_in_the_checkout(ctx.workspace, ctx.loop.spec.project)[:MOST_FILES])
    ignored = IgnoredFiles(loop=ctx.loop.id, place=str(place), names=names, without_a_copy=left)
    return ignored if names or left or ctx.loop.ignored else None


def _check(ctx: JobContext, ticked: Ticked) -> CheckRun | None:
    """None if the proof is about to run it on the same commit."""
    loop = ctx.loop
    if loop.spec.check is None:
        return None
    ctx.runner.checkout.lend_git(loop.branch)
    has_mail = {one.number for one in (*loop.unread, *ctx.folder.inbox())} - {*ticked.messages_read}
    goes_on = ticked.checkpoint.left_out or has_mail or loop.traits.is_measured
    if ticked.notes.status == "done" and not goes_on:
        return None
    return ctx.runner.set_up() or ctx.runner.check(loop.spec.check)
