"""One tick: the agent, a checkpoint, the check."""

from treadle_core.excerpts import one_line
from treadle_core.files import empty_out
from treadle_core.loop.evidence import CheckRun, IgnoredFiles
from treadle_core.loop.outcomes import AgentEnd, Failed, Interrupted, OverLimit, Ticked
from treadle_core.sandbox.cell import SandboxBroken
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.supervisor import CutShort
from treadle_core.shipping.description import inert
from treadle_core.tick.context import Context
from treadle_core.tick.exchange import TickExchange
from treadle_core.tick.lore import lessons_used
from treadle_core.tick.mail import lay_out_mail
from treadle_core.tick.prompt import build_prompt
from treadle_core.tick.shift import run_agent
from treadle_core.tick.state_file import for_next_tick, read_notes, write_notes
from treadle_core.workspace.breaches import breaches
from treadle_core.workspace.git import GitError, printable
from treadle_core.workspace.ignored import kept_copies

_PATHS_NAMED = 5


def tick(job: Context) -> Ticked:
    _get_ready(job)
    exchange = TickExchange(job)
    prompt = build_prompt(job.order)
    end, output = run_agent(job, "worker", job.bench, job.workspace, prompt, exchange)
    ticked = exchange.added_to(_keep_work(job, end, output))
    ticked = ticked.but(lessons_used=lessons_used(job.order))
    if isinstance(ticked.end, Interrupted | OverLimit | Failed):
        return ticked
    try:
        assert job.loop.baseline
        check, base = _check(job), job.loop.baseline.start.commit
        broken = breaches(job.bench, job.order.knowledge, base, ticked.checkpoint.commit)
        return ticked.but(check=check, breaches=broken)
    except CutShort:
        return ticked.but(end=Interrupted())
    except LimitPassed as passed:
        return ticked.but(end=passed.outcome)
    except (GitError, OSError, SandboxBroken) as error:
        return ticked.but(end=Failed(cause="internal", detail=f"The check could not run: {error}"))


def salvage(job: Context) -> Ticked | Interrupted:
    """Keep what a tick had done when its process died."""
    stage = job.journal.stage
    if stage in ("setup", "check") and _has_checkout(job):
        job.bench.checkout.disown_changes(new_files_for_good=stage == "setup")
    if not job.journal.agent_began:
        return Interrupted()
    if not _has_checkout(job):
        return Ticked(end=Interrupted(), checkpoint=job.loop.workpiece, notes=job.loop.notes)
    if job.order.agent:
        job.order.agent.settle_up(job.workspace, job.journal)
    return _keep_work(job, Interrupted(), output="")


def _has_checkout(job: Context) -> bool:
    """It has none after `prune`, or in a home that was restored from a backup."""
    return (job.workspace.records / "head").exists()


def _get_ready(job: Context) -> None:
    if job.supervisor.is_cut:
        raise CutShort
    checkout = job.bench.checkout
    if not _has_checkout(job) or (job.loop.climb and job.loop.climb.has_left_litter):
        job.bench.lay_out(job.loop.workpiece.commit)
        job.bench.set_up()
    elif checkout.commit != job.loop.workpiece.commit:
        checkout.move_to(job.loop.workpiece.commit)
    checkout.lend_git(job.loop.branch)
    empty_out(job.workspace.desk)
    write_notes(job.workspace.state_file, for_next_tick(job.loop.notes))
    lay_out_mail(job.loop, job.workspace)


def _keep_work(job: Context, end: AgentEnd, output: str) -> Ticked:
    loop = job.loop
    assert loop.baseline
    job.journal.begin("checkpoint")
    message = f"Tick {loop.budget.ticks + 1}: {inert(one_line(job.mask(loop.spec.goal), 60))}"
    notes = read_notes(job.workspace.state_file, earlier=for_next_tick(loop.notes))
    ticked = Ticked(end=end, checkpoint=loop.workpiece, notes=notes, output=output)
    # A commit would store a second time whatever filled the disk, and for good.
    if isinstance(end, OverLimit) and end.limit == "disk":
        return ticked
    try:
        saved = job.bench.checkout.save(loop.baseline.start.commit, loop.workpiece, message)
        ticked = ticked.but(ignored=_ignored_files(job))
    except (GitError, OSError) as error:
        detail = f"The tick's work could not be committed, and is kept for a resume: {error}"
        return ticked.but(end=Failed(cause="internal", detail=detail))
    return ticked.but(checkpoint=saved, changed=_changed(job, saved.commit) if loop.climb else ())


def _ignored_files(job: Context) -> IgnoredFiles | None:
    place = job.workspace.ignored_files
    names = tuple(kept_copies(job.workspace))
    is_news = names or job.loop.ignored
    return IgnoredFiles(loop=job.loop.id, place=str(place), names=names) if is_news else None


def _changed(job: Context, commit: str) -> tuple[str, ...]:
    assert job.loop.checkpoint
    changes = job.vault.changes(job.loop.checkpoint.commit, commit)
    return tuple(printable(change.path) for change in changes[:_PATHS_NAMED])


def _check(job: Context) -> CheckRun | None:
    check = job.loop.spec.check
    if check is None:
        return None
    job.bench.checkout.lend_git(job.loop.branch)
    return job.bench.set_up() or job.bench.check(check)
