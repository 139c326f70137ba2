"""Before any spend: copy the repository, run set-up, and see how the check stands."""

from treadle_core.loop.duties import Audit, PullReview
from treadle_core.loop.evidence import Baseline, CheckRun
from treadle_core.loop.outcomes import Failed, NothingToDo, Prepared
from treadle_core.sandbox.cell import NOT_EXECUTABLE, NOT_FOUND
from treadle_core.tick import inspection
from treadle_core.tick.context import Context
from treadle_core.tick.prompt import gather_instructions
from treadle_core.units import duration
from treadle_core.workspace.git import GitError
from treadle_core.workspace.measuring import Unmeasurable, first_reading
from treadle_core.workspace.places import remove, write_whole
from treadle_core.workspace.submodules import fetch_submodules

_CANNOT_RUN = {
    NOT_EXECUTABLE: "Make it executable, or add its folder to the project's `read`",
    NOT_FOUND: "Check its spelling, or install it with --setup",
}


def prepare(job: Context) -> Prepared | NothingToDo | Failed:
    try:
        base, anchor = _copy_repository(job)
    except GitError as error:
        if job.supervisor.is_cut:
            raise
        detail = "The repository could not be copied. Check its address, the base and your access."
        return Failed(cause="repository", detail=detail, output=str(error))
    outcome = _try_out(job, base)
    if not isinstance(outcome, Prepared):
        return outcome
    write_whole(job.vault.anchor_file, anchor)
    return outcome.but(baseline=outcome.baseline.but(anchor=anchor))


def _try_out(job: Context, base: str) -> Prepared | NothingToDo | Failed:
    spec, bench, matter = job.loop.spec, job.bench, job.loop.matter
    workdir = spec.workdir
    if not bench.folder.is_dir():
        detail = f"The base has no folder {workdir}. Correct the project's workdir."
        return Failed(cause="repository", detail=detail)
    job.workspace.instructions.write_text(gather_instructions(job.vault, base, workdir), "utf-8")
    if isinstance(matter, PullReview):
        return inspection.ready_for_review(job, base, matter)
    if failed := bench.set_up():
        detail = f"Set-up `{failed.command}` {failed.result}. Fix it, or give another --setup."
        return Failed(cause="setup", detail=detail, output=failed.output)
    check = bench.check(spec.check) if spec.check else None
    if check and (problem := _why_unusable(job, check)):
        return Failed(cause="check", detail=problem, output=check.output)
    if isinstance(matter, Audit):
        return inspection.audited(job, check)
    if spec.duty and spec.duty.only_if_red and check and check.passed and not check.ran_no_tests:
        inspection.clear_away(job)
        return NothingToDo()
    return _with_baseline(job, base, check)


def _with_baseline(job: Context, base: str, check: CheckRun | None) -> Prepared | Failed:
    spec, bench = job.loop.spec, job.bench
    second_passed = bool(spec.second_check and bench.check(spec.second_check).passed)
    start = job.vault.checkpoint(base, base)
    baseline = Baseline(start=start, check=check, second_check_passed=second_passed)
    try:
        reading = first_reading(bench, spec.metric.command) if spec.metric else None
    except Unmeasurable as failure:
        run = failure.run
        detail = f"The metric `{run.command}` {run.result}. It must work before the first tick."
        return Failed(cause="metric", detail=detail, output=run.output)
    return Prepared(baseline=baseline.but(reading=reading))


def _copy_repository(job: Context) -> tuple[str, str]:
    """Returns the base and the anchor."""
    job.journal.begin("checkout")
    remove(job.vault.path)
    project, parent = job.loop.spec.project, job.loop.parent
    with job.supervisor.watching(job.order.setup_limit):
        if project is None:
            base, anchor = job.vault.create_empty(), ""
        else:
            # A parent may have moved on to a base that only the remote and its own vault have.
            parents = job.workspace.of(parent).vault if parent else None
            origin = job.vault.clone(project.repo, job.loop.spec.base or "HEAD", parents)
            base, anchor = inspection.fetch(job) or origin, job.vault.anchor_of(origin)
            fetch_submodules(job.vault, base, project.repo)
        job.bench.lay_out(base)
    return base, anchor


def _why_unusable(job: Context, check: CheckRun) -> str | None:
    if check.exit_code is None:
        return (
            f"The check `{check.command}` did not end within {duration(job.order.check_limit)}. "
            "Give a quicker one, or raise limits.check_timeout."
        )
    if fix := _CANNOT_RUN.get(check.exit_code):
        return f"The check `{check.command}` cannot be run (exit {check.exit_code}). {fix}."
    return None
