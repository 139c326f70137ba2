"""From what an operator asked for to what a loop will do: defaults, ceilings and the project."""

from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from treadle_core.config.schema import Config, ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.config.values import is_git_url
from treadle_core.errors import Refused
from treadle_core.loop.budget import Budget
from treadle_core.loop.events import Reconfigured
from treadle_core.loop.spec import Identity, Project, Spec
from treadle_core.text import named, one_line
from treadle_core.units import duration, usd
from treadle_core.workspace.git import Git, printable, remote_access
from treadle_core.workspace.shell_scripts import means_none
from treadle_core.workspace.source_repo import Source
from .projects import choose_agent, choose_project, scope_of
from .request import Planning, Request, names_in

MAX_VALUE_CHARACTERS = 4_000
MAX_QUOTED_CHARACTERS = 20_000
Amount = TypeVar("Amount", int, Decimal, timedelta)


def plan(request: Request, settings: Settings, channel: str | None) -> tuple[Spec, Budget]:
    config, git = settings.config, Git(remote_access(settings.env))
    defaults, limits = config.defaults, config.limits
    _check_text(request, config)
    check_request(request, config, channel, needs_a_project=False)
    name, project = choose_project(request, config, channel, git) or ("", None)
    usual = project or ProjectConfig(repo="/")
    agents, models = names_in(request.agent), names_in(request.model)
    agent, model = choose_agent(agents[0], models[0], project, config)
    check = _command(request.check, usual.check) or None
    spec = Spec(
        goal=request.goal.strip(),
        project=project and _pin(name, project, config),
        base=_base(request, project, git),
        check=check,
        setup=_command(request.setup, usual.setup),
        agent=agent,
        model=model,
        effort=request.effort or usual.effort or defaults.effort,
        tick_timeout=request.tick_timeout or min(defaults.tick_timeout, limits.tick_timeout),
        reviewer=usual.reviewer and named(usual.reviewer, config.agent_names, "agent"),
        reviewer_model=usual.reviewer_model,
        has_own_check=bool(_command(request.check, None)),
        author=_author(project, git) if request.folder else None,
        quoted=settings.mask(_shortened(request.quoted)),
    ).sandboxed_as(config.sandbox)
    for part in request.parts.values():
        spec = part.plan(spec, Planning(request, settings, project, git))
    return spec, Budget(
        max_ticks=request.max_ticks or min(defaults.max_ticks, limits.max_ticks),
        max_cost=request.max_cost or min(defaults.max_cost, limits.max_cost),
    )


def check_request(
    request: Request, config: Config, channel: str | None, *, needs_a_project: bool
) -> None:
    """The refusals of `plan` that need no look at a repository."""
    check_ceilings(config, request.max_ticks, request.max_cost, request.tick_timeout)
    for part in request.parts.values():
        part.check(request, config)
    if needs_a_project:
        choose_project(request, config, channel, Git({}))


def with_its_usual_tests(spec: Spec) -> Spec:
    """For a check that may be too narrow to notice an old test that breaks."""
    if not ((project := spec.project) and project.is_local) or project.check:
        return spec
    from treadle_core.setups.files import ProjectFiles
    from treadle_core.setups.plan import suggest_check

    files = ProjectFiles(root := Path(project.repo), root / project.workdir)
    return spec.but(project=project.but(check=suggest_check(files)))


def project_config(config: Config, spec: Spec) -> ProjectConfig | None:
    """Grants are looked up afresh for each job, so that mending one reaches a loop under way."""
    found = config.projects.get(spec.project.name) if spec.project else None
    return found if found and spec.project and found.repo == spec.project.repo else None


def reconfigured(config: Config, spec: Spec) -> Reconfigured | None:
    """What an operator may have mended since the start. A set-up that was given stays."""
    if not (spec.project and (project := project_config(config, spec))):
        return None
    setup, copied = _command(spec.setup, project.setup), _copied(spec.project.name, project)
    is_news = (setup, copied) != (spec.setup, spec.project.copied)
    return Reconfigured(setup=setup, copied=copied) if is_news else None


def _check_text(request: Request, config: Config) -> None:
    length, most = len(request.goal.strip()), config.limits.goal_length
    if length == 0:
        raise Refused('A loop needs a goal, as in `start make the tests pass --check "pytest -q"`.')
    if length > most:
        raise Refused(
            f"The goal has {length:,} characters, and the limit is {most:,}. "
            "Put the details in a file in the repository, and point to it."
        )
    for name, value in request.model_dump(exclude={"attachments"}).items():
        if (
            name not in ("goal", "quoted")
            and isinstance(value, str)
            and len(value) > MAX_VALUE_CHARACTERS
        ):
            raise Refused(f"--{name} is longer than {MAX_VALUE_CHARACTERS:,} characters.")


def check_ceilings(
    config: Config, ticks: int | None, cost: Decimal | None, timeout: timedelta | None = None
) -> None:
    _at_most("max_ticks", ticks, config.limits.max_ticks, str)
    _at_most("max_cost", cost, config.limits.max_cost, usd)
    _at_most("tick_timeout", timeout, config.limits.tick_timeout, duration)


def _at_most(
    key: str, value: Amount | None, ceiling: Amount, show: Callable[[Amount], str]
) -> None:
    if value is not None and value > ceiling:
        raise Refused(
            f"--{key.replace('_', '-')} {show(value)} is above the ceiling of {show(ceiling)}. "
            f"Lower it, or raise limits.{key} in config.toml.",
            about=key,
        )


def _shortened(quoted: str) -> str:
    """A thread's first message sets the scene, and its last ones say how things stand."""
    half = MAX_QUOTED_CHARACTERS // 2
    return quoted if len(quoted) <= 2 * half else f"{quoted[:half]}\n[…]\n{quoted[-half:]}"


def _command(given: str | None, usual: str | None) -> str | None:
    chosen = usual if given is None else given
    return "" if means_none(chosen) else chosen


def _base(request: Request, project: ProjectConfig | None, git: Git) -> str | None:
    if project is None:
        if request.base not in (None, "HEAD"):
            raise Refused("--base needs a project, and this loop has none.")
        return None
    ref = request.base or project.base
    return ref if is_git_url(project.repo) else Source(Path(project.repo), git).resolve(ref)


def _author(project: ProjectConfig | None, git: Git) -> Identity | None:
    folder = project.repo if project and not is_git_url(project.repo) else "/"
    listed = git.maybe("-C", folder, "config", "-z", "--get-regexp", r"^user\.(name|email)$") or ""
    found = dict(printable(entry).partition("\n")[::2] for entry in listed.split("\0"))
    name, email = (one_line(found.get(f"user.{key}", ""), 200) for key in ("name", "email"))
    return Identity(name=name, email=email) if name and email else None


def _copied(name: str, project: ProjectConfig) -> tuple[str, ...]:
    for relative in project.copied:
        if not Path(project.repo, relative).exists():
            raise Refused(f"{project.repo} has no {relative}. Correct projects.{name}.copy.")
    return project.copied


def _pin(name: str, project: ProjectConfig, config: Config) -> Project:
    return Project(
        name=name,
        repo=project.repo,
        scope=scope_of(name, project, config),
        check=_command(None, project.check) or None,
        protect=project.protect,
        release=project.release,
        copied=_copied(name, project),
        workdir=project.workdir,
        sensitive=project.sensitive,
        hidden_check=project.hidden_check,
    )
