"""The options that say where a change starts from, and where it goes."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.config.values import is_git_url
from treadle_core.engine.plan import project_config
from treadle_core.engine.request import Planning, RequestPart
from treadle_core.errors import Refused
from treadle_core.forges.model import ShipTarget
from treadle_core.forges.target import (
    find_branch,
    find_target,
    forge_of,
    hosted_target,
    remotes_base,
)
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec
from treadle_core.options import Option
from treadle_core.workspace.git import Git
from treadle_core.workspace.source_repo import Source
from .state import ShippingSpec

DRAFT = Option("draft", "", "Open the pull request as a draft")


class ShippingOptions(RequestPart):
    ship: Annotated[
        bool, Option("ship", "", "Push the branch, and open and follow a pull request")
    ] = False
    draft: Annotated[bool, DRAFT] = False
    onto: Annotated[
        str | None,
        Option("onto", "BRANCH|PR", "Start from this branch. With --ship, add commits to it"),
    ] = None

    @property
    def names_a_base(self) -> bool:
        return self.onto is not None

    def plan(self, spec: Spec, planning: Planning) -> Spec:
        request, settings, project, git = planning
        ships = self.ship or self.draft
        if project is None:
            if ships or self.onto:
                option = "--ship" if ships else "--onto"
                raise Refused(
                    f"{option} needs a project, and this loop has none. Give --project NAME."
                )
            return spec
        forge, ref = forge_of(settings), request.base or project.base
        part = ShippingSpec(base_name=ref)
        if self.onto and ref not in (project.base, "HEAD"):
            raise Refused("--onto and --base both say where to start. Keep one.")
        if onto := self.onto and self.onto.strip("`<> "):
            part = ShippingSpec(start=find_branch(project, onto, git, forge, ships=ships))
            if part.start is None:
                spec = spec.but(base=Source(Path(project.repo), git).resolve(onto))
                part = ShippingSpec(base_name=onto, start=None)
        if ships:
            target = part.start or find_target(project, ref, git, forge)
            return spec.having(part.but(target=_checked(target, settings, is_draft=self.draft)))
        if part.base_name in (None, "HEAD") and not is_git_url(project.repo):
            part = part.but(base_name=git.maybe("-C", project.repo, "symbolic-ref", "HEAD"))
        with suppress(Refused):
            part = part.but(
                is_hosted=bool(forge.has_credentials and hosted_target(project, git, forge))
            )
        return spec.having(part)


def late_target(loop: Loop, settings: Settings, git: Git, *, is_draft: bool) -> ShipTarget:
    """For a loop that was started without `--ship`."""
    spec, delivery = loop.spec, loop.delivery
    part, project, forge = spec[ShippingSpec], _project_of(spec, settings), forge_of(settings)
    if delivery and delivery.form == "branch":
        added = ("rev-list", "-1", f"{delivery.commit}..refs/heads/{delivery.branch}", "--")
        if git.maybe("-C", project.repo, *added):
            raise Refused(
                f"{delivery.branch} has commits that the loop did not make or prove, and they "
                "would be left out. Push it yourself, or move them to another branch."
            )
    onto = part.start and part.start.branch
    target = find_branch(project, onto, git, forge, ships=True) if onto else None
    target = target or find_target(project, part.base_name, git, forge, spec.base)
    return _checked(target, settings, is_draft=is_draft)


def from_the_remotes_base(spec: Spec, settings: Settings, git: Git) -> Spec:
    """Nobody pulls for a loop that starts by itself."""
    part, project = spec[ShippingSpec], _project_of(spec, settings)
    start = part.target or remotes_base(project, part.base_name, git, forge_of(settings))
    return spec.having(part.but(start=part.start or start))


def _project_of(spec: Spec, settings: Settings) -> ProjectConfig:
    if spec.project is None:
        raise Refused("That loop has no project, so there is nowhere to ship it to.")
    return project_config(settings.config, spec) or ProjectConfig(repo=spec.project.repo)


def _checked(target: ShipTarget, settings: Settings, *, is_draft: bool) -> ShipTarget:
    repository, branch = target.repository, target.base_branch
    can_sign = settings.config.commits.signing_key is not None
    if repository and not can_sign and forge_of(settings).wants_signatures(repository, branch):
        raise Refused(
            f"{branch} of {repository} takes only signed commits. "
            "Set signing_key under [commits] in config.toml."
        )
    return target.but(is_draft=is_draft)
