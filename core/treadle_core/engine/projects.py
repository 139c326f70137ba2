"""Which project a request is for, and which agent and model it gets."""

from pathlib import Path

from treadle_core.config.schema import Config, ProjectConfig
from treadle_core.config.values import is_git_url
from treadle_core.errors import Refused
from treadle_core.text import head, named
from treadle_core.workspace.git import Git
from treadle_core.workspace.source_repo import Source
from .request import Request


def choose_project(
    request: Request, config: Config, channel: str | None, git: Git
) -> tuple[str, ProjectConfig] | None:
    if request.project:
        return _asked_for(request.project, request, config, git)
    if request.folder and (source := Source.around(request.folder, git)):
        return _standing_in(source, request, config)
    for name, project in config.projects.items():
        if channel in project.channels or len(config.projects) == 1:
            return name, project
    if config.projects:
        names = ", ".join([*config.projects, "none"])
        raise Refused(
            f"Which project is this for? Add --project with one of: {names}.", about="project"
        )
    return None


def _asked_for(
    typed: str, request: Request, config: Config, git: Git
) -> tuple[str, ProjectConfig] | None:
    if typed.lower() == "none":
        return None
    if request.folder and typed.lower() not in map(str.lower, config.projects):
        if is_git_url(typed):
            return Path(typed).stem, ProjectConfig(repo=typed)
        folder = request.folder / Path(typed).expanduser()
        if ("/" in typed or typed in (".", "..")) and folder.is_dir():
            return _standing_in(
                Source.around(folder, git) or Source(folder.resolve(), git), request, config
            )
    name = named(typed, config.projects, "project")
    return name, config.projects[name]


def _standing_in(source: Source, request: Request, config: Config) -> tuple[str, ProjectConfig]:
    source.resolve(request.base)
    has_a_base = request.base or any(part.names_a_base for part in request.parts.values())
    if not has_a_base and (paths := source.uncommitted()):
        raise Refused(
            f"{source.path} has uncommitted changes, which a loop would not see: "
            f"{head(', '.join(paths), 200)}. Commit them, or add --base HEAD to go without them."
        )
    same = {
        name: project
        for name, project in config.projects.items()
        if Path(project.repo).resolve() == source.path
    }
    # In a monorepo, the project whose folder the operator stands in comes first.
    here = request.folder or source.path
    ranked = sorted(
        same, key=lambda name: not here.is_relative_to(source.path / same[name].workdir)
    )
    if ranked:
        return ranked[0], same[ranked[0]]
    return source.path.name, ProjectConfig(repo=str(source.path))


def scope_of(name: str, project: ProjectConfig, config: Config) -> str:
    """Two repositories that merely have the same folder name must not share what they learn."""
    return name if config.projects.get(name) is project else project.repo


def choose_agent(
    agent: str | None, model: str | None, project: ProjectConfig | None, config: Config
) -> tuple[str, str | None]:
    """With its model. That of the project or the defaults is only for the agent named there."""
    usual, defaults = project or ProjectConfig(repo="/"), config.defaults
    agent = named(agent or usual.agent or defaults.agent, config.agent_names, "agent")
    if usual.model and agent.lower() == (usual.agent or defaults.agent).lower():
        return agent, model or usual.model
    return agent, model or (defaults.model if agent.lower() == defaults.agent.lower() else None)
