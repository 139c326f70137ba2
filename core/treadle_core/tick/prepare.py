"""Before any spend: copy the repository, run set-up, and see how the check stands."""

from dataclasses import replace

from treadle_core.excerpts import one_line
from treadle_core.files import remove, write_whole
from treadle_core.loop.duties import Audit, PullReview
from treadle_core.loop.evidence import Baseline, CheckRun
from treadle_core.loop.outcomes import Failed, NothingToDo, Obstructed, Outcome, Prepared
from treadle_core.sandbox.enter import NOT_EXECUTABLE, NOT_FOUND
from treadle_core.tick import inspection
from treadle_core.tick.context import Context
from treadle_core.tick.obstacles import obstacle_to, refused_hosts
from treadle_core.tick.prompt import gather_instructions
from treadle_core.tick.ship import why_it_cannot_ship
from treadle_core.units import duration
from treadle_core.workspace.git import GitError
from treadle_core.workspace.measuring import Unmeasurable, first_reading
from treadle_core.workspace.submodules import fetch_submodules

_CANNOT_RUN = {
    NOT_EXECUTABLE: "Make it executable, or add its folder to the project's `read`",
    NOT_FOUND: "Check its spelling, or install it with --setup",
}


def prepare(job: Context) -> Outcome:
    try:
        base, anchor = _copy_repository(job)
    except GitError as error:
        if job.supervisor.is_cut:
            raise
        detail = "The repository could not be copied. Check its address, the base and your access."
        return Failed(cause="repository", detail=detail, output=str(error))
    outcome = why_it_cannot_ship(job, base) or _try_out(job, base)
    if not isinstance(outcome, Prepared):
        return outcome
    write_whole(job.vault.anchor_file, anchor)
    return outcome.but(baseline=outcome.baseline.but(anchor=anchor))


def _try_out(job: Context, base: str) -> Outcome:
    spec, matter = job.loop.spec, job.loop.matter
    workdir = spec.workdir
    if not job.bench.folder.is_dir():
        detail = f"The base has no folder {workdir}. Correct the project's workdir."
        return Failed(cause="repository", detail=detail)
    job.workspace.instructions.write_text(gather_instructions(job.vault, base, workdir), "utf-8")
    if isinstance(matter, PullReview):
        return inspection.ready_for_review(job, base, matter)
    if failure := _set_up(job, base):
        return failure
    setup_hosts = tuple(map(str, job.firewall.reached_openly)) if spec.project else ()
    # What set-up could do without is no reason to wait.
    job.firewall.refused.clear()
    check = job.bench.check(spec.check) if spec.check else None
    if problem := _why_unusable(job, check):
        return problem
    if isinstance(matter, Audit):
        return inspection.audited(job, check)
    if spec.duty and spec.duty.only_if_red and check and check.passed and not check.ran_no_tests:
        inspection.clear_away(job)
        return NothingToDo()
    outcome = _with_baseline(job, base, check)
    return outcome.but(setup_hosts=setup_hosts) if isinstance(outcome, Prepared) else outcome


def _set_up(job: Context, base: str) -> Obstructed | Failed | None:
    commands = f"{job.bench.setup_command()} {job.loop.spec.check}"
    if problem := job.order.policy.packages.problem_for(commands):
        return Failed(cause="setup", detail=problem)
    # An audit is of a commit that an agent has made.
    is_trusted = not isinstance(job.loop.matter, Audit)
    if not (failed := job.bench.set_up(is_trusted=is_trusted)):
        return None
    if obstacle := _for_a_person(job, refused_hosts(job, failed)):
        return obstacle
    lenient = replace(job.bench, is_lenient=True)
    if failed.exit_code is not None and lenient.setup_command() != failed.command:
        lenient.lay_out(base)
        job.bench = lenient
        if not lenient.set_up(is_trusted=is_trusted):
            return None
    advice = "Fix it, or give another --setup (`none` installs nothing)"
    detail = f"Set-up `{one_line(failed.command, 600)}` {failed.result}. {advice}."
    return Failed(cause="setup", detail=detail, output=failed.output)


def _for_a_person(job: Context, obstacle: Obstructed | None) -> Obstructed | Failed | None:
    """Nobody watches an audit, and a child's check is an agent's, which must not ask for grants."""
    if obstacle and isinstance(job.loop.matter, Audit):
        why = obstacle.detail or f"It was refused {', '.join(obstacle.hosts)}."
        return Failed(cause="check", detail=why, output=obstacle.run.output)
    return None if job.loop.parent else obstacle


def _with_baseline(job: Context, base: str, check: CheckRun | None) -> Outcome:
    spec, bench = job.loop.spec, job.bench
    job.firewall.refused.clear()
    second = bench.check(spec.second_check) if spec.second_check else None
    second_passed = second is not None and second.passed
    # The proof leaves out a check that was red at the start, so the sandbox must not be why.
    if (
        second
        and not second_passed
        and (obstacle := _for_a_person(job, refused_hosts(job, second)))
    ):
        return obstacle
    start = job.vault.checkpoint(base, base)
    baseline = Baseline(
        start=start, check=check, second_check_passed=second_passed, is_lenient=bench.is_lenient
    )
    try:
        reading = first_reading(bench, spec.metric.command) if spec.metric else None
    except Unmeasurable as failure:
        run = failure.run
        detail = f"The metric `{run.command}` {run.result}. It must work before the first tick."
        return obstacle_to(job, run) or Failed(cause="metric", detail=detail, output=run.output)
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


def _why_unusable(job: Context, check: CheckRun | None) -> Obstructed | Failed | None:
    if check is None and job.order.policy.services:
        check = job.bench.check("true")
    if check is None or check.passed:
        return None
    if check.lacks_a_service:
        detail = "A service did not start. Correct the project's `services`, then resume."
        return Failed(cause="setup", detail=detail, output=check.output)
    if fix := _CANNOT_RUN.get(check.exit_code or 0):
        detail = f"The check `{check.command}` cannot be run (exit {check.exit_code}). {fix}."
        return Failed(cause="check", detail=detail, output=check.output)
    if (obstacle := _for_a_person(job, obstacle_to(job, check))) or check.exit_code is not None:
        return obstacle
    detail = (
        f"The check `{check.command}` did not end within {duration(job.order.check_limit)}. "
        "Give a quicker one, or raise limits.check_timeout."
    )
    return Failed(cause="check", detail=detail, output=check.output)
