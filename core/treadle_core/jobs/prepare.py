"""Before any spend: copy the repository, run set-up, and see how the check stands."""

from contextlib import suppress
from dataclasses import replace

from treadle_core.files import remove, write_whole
from treadle_core.forges.addresses import Address
from treadle_core.forges.git_remote import reaching
from treadle_core.forges.model import ForgeError
from treadle_core.loop.evidence import Baseline, CheckRun
from treadle_core.loop.outcomes import Failed, Interrupted, Obstructed, Outcome, Prepared
from treadle_core.sandbox.enter import NOT_EXECUTABLE, NOT_FOUND
from treadle_core.text import one_line
from treadle_core.units import duration
from treadle_core.workspace.git import Git, GitError
from treadle_core.workspace.submodules import fetch_submodules
from .base_cache import BaseCache, KnownSetup
from .context import JobContext
from .history import recent_subjects
from .hooks import JOB_HOOKS
from .obstacles import hosts_in_the_way, obstacle_to

NO_REPOSITORY = Failed(
    cause="repository",
    detail="The repository could not be copied. Check its address, the base and your access.",
)
_CANNOT_RUN = {
    NOT_EXECUTABLE: "Make it executable, or add its folder to the project's `read`",
    NOT_FOUND: "Check its spelling, or install it with `--setup`",
}


def prepare(ctx: JobContext) -> Outcome:
    try:
        base, anchor = copy_repository(ctx)
        known = BaseCache(ctx, base)
        if ctx.input.purpose == "spare" and known.has_spare:
            return Interrupted()
        spare = _lay_out(ctx, base, known)
        if ctx.input.purpose == "spare" and not known.can_keep_a_spare:
            return Interrupted()
    except GitError as error:
        if ctx.supervisor.is_cut:
            raise
        return NO_REPOSITORY.but(output=str(error))
    if ctx.input.committer.signing_key and ctx.loop.leaves_work and ctx.input.purpose == "usual":
        # Before any spend, to find a key that does not work.
        ctx.input.committer.commit(ctx.checkpoints, f"{base}^{{tree}}", [], "Try the key")
    outcome = _try_out(ctx, base, known, spare)
    if not isinstance(outcome, Prepared):
        return outcome
    write_whole(ctx.checkpoints.anchor_file, anchor)
    subjects = recent_subjects(ctx, base)
    return outcome.but(baseline=outcome.baseline.but(anchor=anchor, subjects=subjects))


def _lay_out(ctx: JobContext, base: str, known: BaseCache) -> KnownSetup | None:
    """Returns how the checkout has been set up, if a spare one could be used."""
    with ctx.supervisor.watching(ctx.input.setup_limit):
        if spare := known.take_spare():
            runner = replace(ctx.runner, is_lenient=spare.is_lenient)
            if runner.setup_command() == spare.command:
                ctx.runner = runner
                runner.checkout.lend_git(ctx.loop.branch)
                return spare
        ctx.runner.lay_out(base)
    return None


def _try_out(ctx: JobContext, base: str, known: BaseCache, spare: KnownSetup | None) -> Outcome:
    spec = ctx.loop.spec
    if not ctx.runner.folder.is_dir():
        detail = f"The base has no folder `{spec.workdir}`. Correct the project's workdir."
        return Failed(cause="repository", detail=detail)
    answers = (hooks.before_setup(ctx, base) for hooks in JOB_HOOKS)
    if outcome := next(filter(None, answers), None) or _set_up(ctx, base):
        return outcome
    hosts = spare.hosts if spare else tuple(map(str, ctx.firewall.reached_openly))
    # What set-up could do without is no reason to wait.
    ctx.firewall.refused.clear()
    check = known.first_check(spec.check) if spec.check else None
    if not (is_remembered := check is not None):
        check = ctx.runner.check(spec.check) if spec.check else None
        if problem := _why_unusable(ctx, check):
            return problem
        if check:
            known.keep_first_check(check)
    answers = (hooks.after_first_check(ctx, check) for hooks in JOB_HOOKS)
    outcome = next(filter(None, answers), None) or _with_baseline(ctx, base, check, known)
    if not isinstance(outcome, Prepared):
        return outcome
    known.keep_packages()
    if ctx.input.purpose == "spare":
        return _put_by(ctx, base, known, hosts) or outcome
    baseline = outcome.baseline.but(is_remembered=is_remembered)
    outcome = outcome.but(baseline=baseline, setup_hosts=hosts if spec.project else ())
    for hooks in JOB_HOOKS:
        outcome = hooks.add_to_baseline(ctx, outcome) if isinstance(outcome, Prepared) else outcome
    return outcome


def _put_by(ctx: JobContext, base: str, known: BaseCache, hosts: tuple[str, ...]) -> Outcome | None:
    """A spare checkout has none of what a check leaves behind."""
    ctx.runner.lay_out(base)
    if not (problem := _set_up(ctx, base)):
        known.keep_spare(hosts)
    return problem


def _set_up(ctx: JobContext, base: str) -> Obstructed | Failed | None:
    commands = f"{ctx.runner.setup_command()} {ctx.loop.spec.check}"
    if problem := ctx.input.policy.packages.problem_for(commands):
        return Failed(cause="setup", detail=problem)
    # A commit that is inspected may be an agent's.
    is_trusted = not ctx.loop.traits.only_inspects
    if not (failed := ctx.runner.set_up(is_trusted=is_trusted)):
        return None
    if obstacle := _for_a_person(ctx, hosts_in_the_way(ctx, failed)):
        return obstacle
    lenient = replace(ctx.runner, is_lenient=True)
    if failed.exit_code is not None and lenient.setup_command() != failed.command:
        lenient.lay_out(base)
        ctx.runner = lenient
        if not lenient.set_up(is_trusted=is_trusted):
            return None
    advice = "Fix it, or give another --setup (`none` installs nothing)"
    detail = f"Set-up `{one_line(failed.command, 600)}` {failed.result}. {advice}."
    return Failed(cause="setup", detail=detail, output=failed.output)


def _for_a_person(ctx: JobContext, obstacle: Obstructed | None) -> Obstructed | Failed | None:
    """Nobody watches an inspection, and a check that an agent wrote must not ask for grants."""
    if obstacle and ctx.loop.traits.only_inspects:
        why = obstacle.detail or f"It was refused {', '.join(obstacle.hosts)}."
        return Failed(cause="check", detail=why, output=obstacle.run.output)
    is_an_agents = obstacle and ctx.loop.goes_anyway and obstacle.run.command == ctx.loop.spec.check
    return None if ctx.loop.parent or (is_an_agents and ctx.loop.spec.is_drafted) else obstacle


def _with_baseline(ctx: JobContext, base: str, check: CheckRun | None, known: BaseCache) -> Outcome:
    spec, runner = ctx.loop.spec, ctx.runner
    ctx.firewall.refused.clear()
    command = spec.second_check
    second = known.first_check(command) if command else None
    # The proof leaves out what was red at the start. So that is never taken from memory, and the
    # sandbox must not be why.
    is_remembered, report = second is not None and second.passed, None
    if command and not is_remembered:
        second, report = runner.test(command, extent="whole")
    second_passed = second is not None and second.passed
    if (
        second
        and not second_passed
        and (obstacle := _for_a_person(ctx, hosts_in_the_way(ctx, second)))
    ):
        return obstacle
    if second and second_passed and ctx.journal.stage == "check":
        known.keep_first_check(second)
    start = ctx.checkpoints.checkpoint(base, base)
    has_failed = second and not second_passed and second.exit_code is not None
    baseline = Baseline(
        start=start,
        check=check,
        second_check_passed=second_passed,
        second_check_passed_in_part=bool(has_failed and report and report.passed),
        is_lenient=runner.is_lenient,
    )
    return Prepared(baseline=baseline.but(is_second_check_remembered=is_remembered))


def copy_repository(ctx: JobContext) -> tuple[str, str]:
    """Returns the base and the anchor."""
    ctx.journal.begin("checkout")
    remove(ctx.checkpoints.path)
    project, parent = ctx.loop.spec.project, ctx.loop.parent
    with ctx.supervisor.watching(ctx.input.setup_limit):
        if project is None:
            base, anchor = ctx.checkpoints.create_empty(), ""
        else:
            # A parent may have moved on to a base that only the remote and its own repo have.
            parents = ctx.workspace.of(parent).checkpoints if parent else None
            git = ctx.checkpoints.remote.until(lambda: ctx.supervisor.is_cut)
            checkpoints, pools = replace(ctx.checkpoints, remote=git), ctx.home.histories
            source = (project.repo, ctx.loop.spec.base or "HEAD", pools, parents)
            try:
                origin = checkpoints.clone(*source)
            except GitError:
                if (lent := _with_treadles_login(ctx, git, project.repo)) is None:
                    raise
                remove(checkpoints.path)
                origin = replace(checkpoints, remote=lent).clone(*source)
            fetched = next(filter(None, (hooks.start_from(ctx) for hooks in JOB_HOOKS)), None)
            base, anchor = fetched or origin, ctx.checkpoints.anchor_of(origin)
            fetch_submodules(checkpoints, base, project.repo, pools)
    return base, anchor


def _with_treadles_login(ctx: JobContext, git: Git, repo: str) -> Git | None:
    """For where the operator's own does not do."""
    forge, address = ctx.input.forge, Address.of(repo)
    with suppress(ForgeError):
        if forge and forge.has_login_for(address):
            return reaching(git, forge, address.repository)
    return None


def _why_unusable(ctx: JobContext, check: CheckRun | None) -> Obstructed | Failed | None:
    if check is None and ctx.input.policy.services:
        check = ctx.runner.check("true")
    if check is None or check.passed:
        return None
    if check.lacks_a_service:
        detail = "A service did not start. Correct the project's `services`, then resume."
        return Failed(cause="setup", detail=detail, output=check.output)
    if (fix := _CANNOT_RUN.get(check.exit_code or 0)) and not ctx.loop.goes_anyway:
        detail = f"The check `{check.command}` cannot be run (exit {check.exit_code}). {fix}."
        return Failed(cause="check", detail=detail, output=check.output)
    if (obstacle := _for_a_person(ctx, obstacle_to(ctx, check))) or check.exit_code is not None:
        return obstacle
    detail = (
        f"The check `{check.command}` did not end within {duration(ctx.input.check_limit)}. "
        "Give a quicker one, or raise limits.check_timeout."
    )
    return Failed(cause="check", detail=detail, output=check.output)
