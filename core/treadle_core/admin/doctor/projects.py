"""Checks each project as its next loop would find it: set-up, the check, and access to GitHub."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from urllib.parse import quote

from treadle_core.admin.dry_run import GOAL, dry_run
from treadle_core.config.settings import Settings
from treadle_core.engine.plan import plan
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.forges.github.ci_checks import Checks
from treadle_core.forges.github.forge import GitHub
from treadle_core.forges.github.pulls import Pulls
from treadle_core.forges.github.sign_in import account_of_the_app
from treadle_core.forges.model import ForgeRejected, ShippedBranch, ShipTarget
from treadle_core.forges.target import find_target
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.outcomes import Failed, Obstructed
from treadle_core.sandbox.policy import require_sandbox
from treadle_core.text import one_line
from treadle_core.workspace.git import Git, remote_access
from .diagnosis import Diagnosis, failed, ok, warning


def examine_project(name: str, settings: Settings) -> Iterator[Diagnosis]:
    spec, _ = plan(Request(goal=GOAL, project=name), settings, channel=None)
    require_sandbox(spec.sandbox, settings.config.projects[name], settings.env)
    outcome = dry_run(spec, settings)
    if isinstance(outcome, Failed):
        yield _explain(name, outcome)
    elif isinstance(outcome, Obstructed):
        yield _obstacle(name, outcome)
    else:
        yield _judge_check(name, outcome.baseline.check)


def _obstacle(name: str, obstacle: Obstructed) -> Diagnosis:
    cause, _, fix = obstacle.detail.partition(". ")
    if obstacle.hosts:
        cause = f"It was refused {', '.join(obstacle.hosts)}"
        fix = f"Add what it needs to projects.{name}.hosts, or allow it when a loop asks."
    detail = f"`{one_line(obstacle.run.command, 200)}` fails, and a loop would wait. {cause}."
    return warning(f"project {name}", detail, fix, obstacle.run.output)


def _explain(name: str, failure: Failed) -> Diagnosis:
    """The failure's own advice is for one loop's options. Here the configuration is at fault."""
    cause, _, advice = failure.detail.rpartition(". ")
    fixes = {
        "setup": f"Correct projects.{name}.setup or .services, or grant what they lack with "
        "`read`, `write` or `env`.",
        "check": advice.replace("--setup", f"projects.{name}.setup"),
        "repository": advice,
    }
    if fix := fixes.get(failure.cause):
        return failed(f"project {name}", f"{cause}.", fix, failure.output)
    fix = "Mend the failures above, and run `treadle doctor` again."
    return failed(f"project {name}", failure.detail, fix, failure.output)


def _judge_check(name: str, run: CheckRun | None) -> Diagnosis:
    check = f"project {name}"
    if run is None:
        detail = "It can be set up, but has no check, so its loops end on the agent's word."
        return warning(check, detail, f"Set projects.{name}.check, or give each loop a --check.")
    if run.ran_no_tests:
        detail = f"`{run.command}` ran no test, so a loop would wait for a go-ahead."
        fix = f"Correct projects.{name}.check, or grant what the tests need."
        return warning(check, detail, fix, run.output)
    verdict = "passes" if run.passed else f"is red (exit {run.exit_code}), which a loop can mend"
    return ok(check, f"`{run.command}` runs on a fresh checkout, and {verdict}")


def examine_github(settings: Settings) -> Iterator[Diagnosis]:
    """An installation that makes no mention of GitHub gets no finding."""
    access = GitHub.find(settings)
    named = sorted({p.github for p in settings.config.projects.values() if p.github})
    if not (access.account or access.app_id or named):
        return
    access.require_access()
    for repository in named:
        access.require_access(repository)
    targets = {
        target.repository: target for target in _targets(settings, access) if target.repository
    }
    for target in targets.values():
        _require_ci(access, target)
    tried = f", and reads the CI of {', '.join(targets)}" if targets else ""
    who = account_of_the_app(access) if access.app_id else access.account
    yield ok("github", f"{access.credentials} acts as {who} on {access.site.host}{tried}")


def _targets(settings: Settings, access: GitHub) -> Iterator[ShipTarget]:
    git = Git(remote_access(settings.env))
    for project in settings.config.projects.values():
        # A project may be meant never to ship.
        with suppress(Refused):
            yield find_target(project, project.base, git, access)


def _require_ci(access: GitHub, target: ShipTarget) -> None:
    branch = ShippedBranch(target, target.base_branch, None, (), datetime.now(UTC))
    ref = quote(target.base_branch, safe="")
    try:
        access.ask(target.repository, lambda api: Checks.of(Pulls(api, branch), ref))
    except ForgeRejected as rejection:
        if rejection.status != HTTPStatus.FORBIDDEN:
            raise
        raise Refused(
            f"{access.credentials} may not read the CI of {target.repository}, so its pull "
            "requests cannot be followed. Let it read commit statuses, and checks or Actions."
        ) from None
