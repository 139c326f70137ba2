"""Whether Treadle could ship to GitHub."""

from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

from treadle_core.admin.doctor.diagnosis import Diagnosis, ok
from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.forges.errors import ForgeRejected
from treadle_core.forges.github.forge import GitHub
from treadle_core.forges.github.models import GitHubModel
from treadle_core.forges.model import ShipTarget
from treadle_core.forges.target import find_target
from treadle_core.workspace.git import Git, remote_access


def examine_github(settings: Settings) -> Iterator[Diagnosis]:
    """An installation that makes no mention of GitHub gets no finding."""
    access = GitHub.find(settings)
    named = sorted({p.github for p in settings.config.projects.values() if p.github})
    if not access.account and not named:
        return
    access.require_access()
    for repository in named:
        access.require_access(repository)
    targets = {
        target.repository: target for target in _targets(settings, access) if target.repository
    }
    for target in targets.values():
        _require_check_runs(access, target)
    tried = f", and reads the check runs of {', '.join(targets)}" if targets else ""
    yield ok("github", f"GITHUB_TOKEN acts as {access.account} on {access.site.host}{tried}")


def _targets(settings: Settings, access: GitHub) -> Iterator[ShipTarget]:
    git = Git(remote_access(settings.env))
    for project in settings.config.projects.values():
        # A project may be meant never to ship.
        with suppress(Refused):
            yield find_target(project, project.base, git, access)


def _require_check_runs(access: GitHub, target: ShipTarget) -> None:
    branch = quote(target.base_branch, safe="")
    path = f"/repos/{target.repository}/commits/{branch}/check-runs?per_page=1"
    try:
        access.ask(lambda api: api.get(GitHubModel, path))
    except ForgeRejected as declined:
        if declined.status != HTTPStatus.FORBIDDEN:
            raise
        raise Refused(
            f"GITHUB_TOKEN may not read the check runs of {target.repository}, so its pull "
            "requests cannot be followed. Use a classic personal access token with the "
            "scope `repo`."
        ) from None
