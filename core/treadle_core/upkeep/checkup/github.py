"""Whether Treadle could ship to GitHub."""

from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import quote

from treadle_core.config.settings import Settings
from treadle_core.loop.shipments import Target
from treadle_core.refusal import Refused
from treadle_core.shipping.access import Access
from treadle_core.shipping.account import require_account
from treadle_core.shipping.shapes import Shape
from treadle_core.shipping.target import find_target
from treadle_core.shipping.trouble import Declined
from treadle_core.upkeep.checkup.finding import Finding, ok
from treadle_core.workspace.git import Git, remote_access


def examine_github(settings: Settings) -> Iterator[Finding]:
    """An installation that makes no mention of GitHub gets no finding."""
    access = Access.find(settings)
    named = sorted({p.github for p in settings.config.projects.values() if p.github})
    if not access.account and not named:
        return
    require_account(access)
    for repository in named:
        require_account(access, repository)
    targets = {target.github: target for target in _targets(settings, access) if target.github}
    for target in targets.values():
        _require_check_runs(access, target)
    tried = f", and reads the check runs of {', '.join(targets)}" if targets else ""
    yield ok("github", f"GITHUB_TOKEN acts as {access.account} on {access.site.host}{tried}")


def _targets(settings: Settings, access: Access) -> Iterator[Target]:
    git = Git(remote_access(settings.env))
    for project in settings.config.projects.values():
        # A project may be meant never to ship.
        with suppress(Refused):
            yield find_target(project, project.base, git, access)


def _require_check_runs(access: Access, target: Target) -> None:
    branch = quote(target.base_branch, safe="")
    path = f"/repos/{target.github}/commits/{branch}/check-runs?per_page=1"
    try:
        access.ask(lambda api: api.get(Shape, path))
    except Declined as declined:
        if declined.status != HTTPStatus.FORBIDDEN:
            raise
        raise Refused(
            f"GITHUB_TOKEN may not read the check runs of {target.github}, so its pull requests "
            "cannot be followed. Use a classic personal access token with the scope `repo`."
        ) from None
