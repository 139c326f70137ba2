"""How a loop begins that is about someone else's commit."""

from treadle_core.files import remove
from treadle_core.loop.duties import Audit, PullReview
from treadle_core.loop.evidence import Baseline, CheckRun
from treadle_core.loop.outcomes import Failed, NothingToDo, Prepared
from treadle_core.loop.shipments import Target
from treadle_core.shipping.remote import Remote
from treadle_core.tick.context import Context


def fetch(job: Context) -> str | None:
    """Returns the commit to start from, if that is not the project's own base."""
    match job.loop.matter:
        case PullReview(target=target, base=base, head=head):
            _fetch(job, target, base, head)
            return job.vault.git("merge-base", base, head)
        case Audit(target=Target() as target, commit=commit):
            _fetch(job, target, commit)
            return commit
        case _:
            return None


def ready_for_review(job: Context, base: str, review: PullReview) -> Prepared:
    baseline = Baseline(start=job.vault.checkpoint(base, base), check=None)
    return Prepared(baseline=baseline, given=job.vault.checkpoint(base, review.head))


def audited(job: Context, check: CheckRun | None) -> NothingToDo | Failed:
    """Its files go either way: only the answer is wanted."""
    project = job.loop.spec.project
    hidden = project.hidden_check if project else None
    outcome: NothingToDo | Failed = NothingToDo()
    if check and check.ran_no_tests:
        outcome = Failed(cause="check", detail="The check ran no test.", output=check.output)
    elif check and not check.passed:
        detail = f"`{check.command}` {check.result}."
        outcome = Failed(cause="audit", detail=detail, output=check.output)
    elif hidden and not job.hidden_bench_at(job.workspace).run_hidden(hidden):
        outcome = Failed(cause="audit", detail="The hidden check failed.")
    clear_away(job)
    return outcome


def clear_away(job: Context) -> None:
    """A routine that finds nothing every hour must not fill the disk with clones."""
    for path in job.workspace.path.iterdir():
        if path not in (job.folder.path.parent, job.workspace.attachments):
            remove(path)


def _fetch(job: Context, target: Target, *commits: str) -> None:
    Remote(job.vault, target, target.base_branch, job.order.github).fetch_commits(*commits)
