"""What a job's second process does after the first has died: it keeps the work and the spend."""

from treadle_core.loop.outcomes import Interrupted, Ticked
from .consult_agent import scratch_workspace
from .context import JobContext
from .tick import has_checkout, keep_work, lay_out_again


def salvage(ctx: JobContext) -> Ticked | Interrupted:
    """Keep what a tick had done when its process died."""
    stage = ctx.journal.stage
    if stage in ("setup", "check") and has_checkout(ctx):
        ctx.runner.checkout.disown_changes(new_files_for_good=stage == "setup")
    if not ctx.journal.agent_began:
        return Interrupted()
    if ctx.workspace.unsaved.exists() and not has_checkout(ctx):
        lay_out_again(ctx, sets_up=False)
    if not has_checkout(ctx):
        return Ticked(end=Interrupted(), checkpoint=ctx.loop.workpiece, notes=ctx.loop.notes)
    if ctx.input.agent:
        ctx.input.agent.charge_unreported(ctx.workspace, ctx.journal)
    return keep_work(ctx, Interrupted(), output="")


def abandon(ctx: JobContext) -> Interrupted:
    """For a run whose process died: its cost is kept, and nothing that it said."""
    with scratch_workspace(ctx) as workspace:
        if ctx.input.agent and ctx.journal.agent_began:
            ctx.input.agent.charge_unreported(workspace, ctx.journal)
    return Interrupted()
