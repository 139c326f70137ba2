"""How a routine's loop begins: it may have nothing to do, or be about someone else's commit."""

from collections.abc import Iterator

from treadle_core.files import remove
from treadle_core.forges.git_remote import Remote
from treadle_core.forges.model import ShipTarget
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import DescriptionPart, JobHooks
from treadle_core.loop.evidence import Baseline, CheckRun
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed, Outcome, Prepared
from .state import Audit, Issue, NothingToDo, PullReview, link_of, subject_of


class RoutineJobs(JobHooks):
    def start_from(self, ctx: JobContext) -> str | None:
        match subject_of(ctx.loop):
            case PullReview(target=target, base=base, head=head):
                _fetch(ctx, target, base, head)
                return ctx.checkpoints.git("merge-base", base, head)
            case Audit(target=ShipTarget() as target, commit=commit):
                _fetch(ctx, target, commit)
                return commit
        return None

    def before_setup(self, ctx: JobContext, base: str) -> Outcome | None:
        if not isinstance(review := subject_of(ctx.loop), PullReview):
            return None
        baseline = Baseline(start=ctx.checkpoints.checkpoint(base, base), check=None)
        return Prepared(baseline=baseline, given=ctx.checkpoints.checkpoint(base, review.head))

    def after_first_check(self, ctx: JobContext, check: CheckRun | None) -> Outcome | None:
        link = link_of(ctx.loop)
        if link and link.only_if_red and check and check.passed and not check.ran_no_tests:
            _clear_away(ctx)
            return NothingToDo()
        return _audited(ctx, check) if link and isinstance(link.subject, Audit) else None

    def describe(self, loop: Loop) -> Iterator[tuple[DescriptionPart, str]]:
        if isinstance(issue := subject_of(loop), Issue):
            yield "Title", issue.title
            yield "Closes", f"Closes #{issue.number}."


def _audited(ctx: JobContext, check: CheckRun | None) -> NothingToDo | Failed:
    """Its files go either way: only the answer is wanted."""
    project = ctx.loop.spec.project
    hidden = project.hidden_check if project else None
    outcome: NothingToDo | Failed = NothingToDo()
    if check and check.ran_no_tests:
        outcome = Failed(cause="check", detail="The check ran no test.", output=check.output)
    elif check and not check.passed:
        detail = f"`{check.command}` {check.result}."
        outcome = Failed(cause="audit", detail=detail, output=check.output)
    elif hidden and not ctx.hidden_runner_at(ctx.workspace).run_hidden(hidden):
        outcome = Failed(cause="audit", detail="The hidden check failed.")
    _clear_away(ctx)
    return outcome


def _clear_away(ctx: JobContext) -> None:
    """A routine that finds nothing every hour must not fill the disk with clones."""
    for path in ctx.workspace.path.iterdir():
        if path not in (ctx.folder.path.parent, ctx.workspace.attachments):
            remove(path)


def _fetch(ctx: JobContext, target: ShipTarget, *commits: str) -> None:
    Remote(ctx.checkpoints, target, target.base_branch, ctx.input.forge).fetch_commits(*commits)
