"""Runs the checks of a plan's steps, and finds the acceptance tests that a commit has changed."""

import re
from collections.abc import Callable

from treadle_core.files import is_inside, read_untrusted
from treadle_core.jobs.context import JobContext
from treadle_core.loop.evidence import Checkpoint, CheckRun, StepsRun
from treadle_core.loop.model import Loop
from treadle_core.proof.edited_tests import EditedTests, titles_in
from treadle_core.text import tail
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkpoint_repo import TreeEntry
from treadle_core.workspace.shell_scripts import command_line, parts_of
from .missing_checks import path_never_read
from .picked_tests import is_declared, may_pick
from .state import AcceptanceTest, PlanSpec, PlanState, stem_of

_OUTPUT_KEPT = 1_500
_MOST_READ = 200_000
_NODE_TEST = re.compile(r"[\w./-]+\.[cm]?[jt]s\b")


def run_steps(
    loop: Loop,
    runner: CheckRunner,
    known: CheckRun | None = None,
    before_each: Callable[[], None] = lambda: None,
) -> StepsRun:
    """`known` is a run on this same commit."""
    plan = loop.spec[PlanSpec]
    needs_names = known and (
        _NODE_TEST.search(known.command) or (known.skipped and plan.acceptance_tests)
    )
    runs = {known.command: known} if known and not needs_names else {}
    for check in plan.checks:
        if check not in runs:
            before_each()
            runs[check] = _run(plan, runner, check)
        is_only_loaded = any(_is_only_loaded(test, check) for test in plan.acceptance_tests)
        parts = parts_of(check) if runs[check].passed else ()
        if is_only_loaded or any(runner.check(one).ran_no_tests for one in parts):
            runs[check] = runs[check].but(ran_no_tests=True)
    start = loop[PlanState].start
    first = {run.command: run for run in start.steps.runs if run} if start else {}
    short = {check: _as_a_step(run, first.get(check)) for check, run in runs.items()}
    results = tuple(short[step.check] if step.check else None for step in plan.steps)
    return StepsRun(commit=runner.checkout.commit, runs=results)


def _run(plan: PlanSpec, runner: CheckRunner, check: str) -> CheckRun:
    """An acceptance test that is skipped has proved nothing."""
    run, report = runner.test(check)
    if run.passed and run.ran and not (report and report.results) and _is_idle(runner, check):
        return run.but(ran_no_tests=True)
    if not (report and (skipped := report.having("skipped"))):
        return run
    tests = plan.acceptance_tests
    # Node reports those that a pattern leaves to another step as skipped.
    skipped = {
        name for name in skipped if any(may_pick(check, t.path, t.text, name) for t in tests)
    }
    old = [line for test in tests for line in (test.replaces or "").split("\n")]
    new = [line for test in tests for line in test.text.split("\n")]
    stems = {stem_of(test.path) for test in tests if test.replaces is None}
    modules = {name for name in skipped if re.split("[./]", name.removesuffix(".py"))[-1] in stems}
    added = "\n".join({*new} - {*old})
    quoted = {name for name in skipped if is_declared(name, added)}
    own = modules | quoted | EditedTests(old, new).new_among(skipped)
    return run.but(skipped_acceptance_tests=len(own))


def _is_idle(runner: CheckRunner, check: str) -> bool:
    """Node counts a file as one test that has passed, also if it is empty or exits early."""
    paths = (path for path in _NODE_TEST.findall(check) if is_inside(runner.folder, path))
    contents = (read_untrusted(runner.folder / path, _MOST_READ) for path in paths)
    return any(
        titles_in(text.split("\n")) or not re.search(r"assert|throw|exit", text)
        for text in (one.decode(errors="replace") for one in contents if one is not None)
    )


def _is_only_loaded(test: AcceptanceTest, check: str) -> bool:
    """As by `python test_a.py`, where nothing in the file calls the tests that it defines."""
    stem = re.escape(stem_of(test.path))
    if not re.search(rf"python[\d.]*( -\w)* (\S*[/.])?{stem}(\.py)?(?![\w.])", check):
        return False
    titles = titles_in(test.text.split("\n")).values()
    calls_some = re.search(r"\.main\(|globals\(|__main__", test.text)
    return bool(titles) and not calls_some and all(test.text.count(one) == 1 for one in titles)


def _as_a_step(run: CheckRun, at_the_start: CheckRun | None) -> CheckRun:
    """It does not pass by running no test, reading no file, or skipping the tests that were red."""
    run = run.but(missing_path=path_never_read(run, at_the_start))
    has_gone_quiet = at_the_start is not None and at_the_start.ran and not run.ran
    if run.passed and (run.ran_no_tests or has_gone_quiet):
        run = run.but(is_cut_short=True)
    elif run.passed and at_the_start and at_the_start.ran and _has_red_tests(at_the_start):
        is_short = (run.ran or 0) < at_the_start.ran or (run.ran or 0) <= run.skipped
        run = run.but(dodged=max(0, run.skipped - at_the_start.skipped) * is_short)
    return run.but(output="" if run.passed else tail(run.output, _OUTPUT_KEPT))


def _has_red_tests(run: CheckRun) -> bool:
    """Node reports a file that it cannot load as one failing test, and none of it as skipped."""
    is_unloaded = run.failed and all(map(_NODE_TEST.fullmatch, run.failed))
    return bool(run.failing) and not is_unloaded


def failures(loop: Loop, steps: StepsRun) -> tuple[str, ...]:
    pairs = enumerate(zip(loop.spec[PlanSpec].steps, steps.runs, strict=True), 1)
    return tuple(
        f"Step {number}, “{step.title}”, fails: `{command_line(run.command, 200)}` {run.result}."
        for number, (step, run) in pairs
        if run and not run.passed
    )


def changed_tests(ctx: JobContext, commit: str) -> dict[str, TreeEntry]:
    """The acceptance tests that this commit does not have as they were agreed."""
    loop, checkpoints = ctx.loop, ctx.checkpoints
    if not (tests := loop.spec[PlanSpec].acceptance_tests):
        return {}
    # What others have since changed in such a file stands, and is protected like any old test.
    shared = checkpoints.entries(loop.base) if loop.refreshed_after is not None else {}
    agreed = {one.path: checkpoints.store(one.text.encode(), one.mode) for one in tests}
    found = checkpoints.entries(commit)
    return {p: one for p, one in agreed.items() if found.get(p) != one and p not in shared}


def with_the_tests(ctx: JobContext, base: str) -> Checkpoint:
    tests = changed_tests(ctx, base)
    commit = ctx.checkpoints.commit_with(base, tests, "Add acceptance tests") if tests else base
    return ctx.checkpoints.checkpoint(base, commit)
