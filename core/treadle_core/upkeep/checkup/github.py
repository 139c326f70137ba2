"""Whether Treadle could ship to GitHub."""

from collections.abc import Iterator

from treadle_core.config.settings import Settings
from treadle_core.shipping.access import Access
from treadle_core.shipping.account import require_account
from treadle_core.upkeep.checkup.finding import Finding, ok


def examine_github(settings: Settings) -> Iterator[Finding]:
    """An installation that makes no mention of GitHub gets no finding."""
    access = Access.find(settings)
    named = sorted({p.github for p in settings.config.projects.values() if p.github})
    if not access.account and not named:
        return
    require_account(access)
    for repository in named:
        require_account(access, repository)
    yield ok("github", f"GITHUB_TOKEN acts as {access.account} on {access.site.host}")
