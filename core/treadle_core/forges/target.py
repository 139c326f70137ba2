"""Works out which forge and remote a project ships to, and refuses what would fail later."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from treadle_core.config.schema import ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.config.values import is_git_url
from treadle_core.errors import Refused
from treadle_core.workspace.git import Git, GitError
from .addresses import PULL_REQUEST, Address
from .git_remote import branches_of, reaching, unseen_base
from .model import ShipTarget
from .protocol import Forge

_BRANCH_PREFIXES = ("refs/heads/", "refs/remotes/origin/")


def forge_of(settings: Settings) -> Forge:
    from .github.forge import GitHub

    return GitHub.find(settings)


def find_target(
    project: ProjectConfig, ref: str | None, git: Git, forge: Forge, start: str | None = None
) -> ShipTarget:
    """`start` is the commit that a loop has begun at, if it has."""
    is_local = not is_git_url(project.repo)
    remote, repository = _remote_of(project, git, forge)
    if repository:
        forge.require_access(repository)
    remote_git = reaching(git, forge, repository)
    with _reaching(remote):
        if is_local:
            branch = _local_branch(project.repo, ref, git)
        else:
            branch = _short(ref) if ref and ref != "HEAD" else _default_branch(remote, remote_git)
        tips = branches_of(remote_git, remote, branch)
    if branch not in tips:
        raise Refused(
            f"--ship needs a branch to aim at, and {remote} has no branch “{branch}”. "
            "Push it first, or give another --base."
        )
    if is_local and _is_ahead(project.repo, start or ref, tips[branch], git):
        raise Refused(unseen_base(branch))
    return ShipTarget(remote=remote, base_branch=branch, repository=repository)


def find_branch(
    project: ProjectConfig, onto: str, git: Git, forge: Forge, *, ships: bool
) -> ShipTarget | None:
    """A person's branch, by its name or its pull request. None if only the local one will do."""
    link, is_local = PULL_REQUEST.fullmatch(onto), not is_git_url(project.repo)
    if is_local and not (ships or link or git.maybe("-C", project.repo, "remote")):
        return None
    remote, repository = _remote_of(project, git, forge)
    if link and not (repository and repository.lower() == (link[1] or repository).lower()):
        raise Refused(f"That is no pull request of this project, whose remote is {remote}.")
    if repository and (ships or link):
        forge.require_access(repository)
    remote_git = reaching(git, forge if ships or link else None, repository)
    with _reaching(remote):
        default = _default_branch(remote, remote_git)
        base, name = _short(project.base or default), _short(onto)
        target = ShipTarget(remote=remote, base_branch=base, repository=repository, branch=name)
        if repository and (ships or link):
            target = forge.continuing(target, int(link[2]) if link else name)
        branch = target.branch or name
        tip = branches_of(remote_git, remote, branch).get(branch)
    if branch in (default, base):
        raise Refused(
            f"{branch} is the branch that changes are merged into, and Treadle never adds to it. "
            "Leave out --onto for a new branch."
        )
    if tip and not (is_local and _is_ahead(project.repo, f"refs/heads/{branch}", tip, git)):
        return target
    if ships or not is_local:
        lacks = f"commits of your {branch}" if tip else f"the branch “{branch}”"
        raise Refused(f"{remote} lacks {lacks}. Push first.")
    return target if link else None


def remotes_base(
    project: ProjectConfig, ref: str | None, git: Git, forge: Forge
) -> ShipTarget | None:
    """For a local project, with no request made. None unless `ref` is a branch."""
    with suppress(Refused):
        remote, repository = _remote_of(project, git, forge)
        branch = _local_branch(project.repo, ref, git)
        return ShipTarget(remote=remote, base_branch=branch, repository=repository)
    return None


def hosted_target(project: ProjectConfig, git: Git, forge: Forge) -> ShipTarget | None:
    """Where to read from, with no request made. None for a project that is on no forge."""
    ask = ("-C", project.repo, "remote", "get-url", "origin")
    remote = project.repo if is_git_url(project.repo) else git.maybe(*ask)
    if not remote or not (repository := project.github or forge.repository_at(Address.of(remote))):
        return None
    remote = _without_password(remote, forge, is_hosted=True)
    return ShipTarget(remote=remote, base_branch=project.base or "HEAD", repository=repository)


def _remote_of(project: ProjectConfig, git: Git, forge: Forge) -> tuple[str, str | None]:
    """Its address, and its name on the forge."""
    remote = project.repo if is_git_url(project.repo) else _origin(project.repo, git)
    repository = project.github or forge.repository_at(Address.of(remote))
    return _without_password(remote, forge, is_hosted=repository is not None), repository


@contextmanager
def _reaching(remote: str) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        raise Refused(
            f"{remote} cannot be reached. Check its address and access: {error}"
        ) from None


def _origin(repo: str, git: Git) -> str:
    if url := git.maybe("-C", repo, "remote", "get-url", "--push", "origin"):
        is_a_path = Address.of(url).scheme == "file" and not is_git_url(url)
        return str(Path(repo, url).resolve()) if is_a_path else url
    if git.maybe("-C", repo, "rev-parse", "--is-bare-repository") == "true":
        return repo
    raise Refused(
        f"--ship pushes to the remote “origin”, and {repo} has none. "
        "Add it with `git remote add origin URL`, or leave out --ship."
    )


def _without_password(remote: str, forge: Forge, *, is_hosted: bool) -> str:
    """The address is stored, shown, and given to git on its command line."""
    address = Address.of(remote)
    if is_hosted and forge.has_login_for(address):
        return address.origin + address.path
    if address.is_web and ":" in address.user:
        raise Refused(
            f"The address of the remote on {address.host} holds a password. "
            "Take it out, and let a git credential helper supply it."
        )
    return remote


def _local_branch(repo: str, ref: str | None, git: Git) -> str:
    ask = ("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref or "HEAD")
    name = git.maybe("-C", repo, *ask) or ""
    for prefix in _BRANCH_PREFIXES:
        if name.startswith(prefix):
            return name.removeprefix(prefix)
    raise Refused(
        f"--ship needs a branch to aim at, and “{ref or 'HEAD'}” is not one. Give --base BRANCH."
    )


def _short(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("origin/")


def _default_branch(remote: str, git: Git) -> str:
    for line in git("ls-remote", "--symref", "--", remote, "HEAD").splitlines():
        if line.startswith("ref: refs/heads/"):
            return line.removeprefix("ref: refs/heads/").partition("\t")[0]
    raise Refused(f"{remote} has no default branch. Give --base BRANCH.")


def _is_ahead(repo: str, ref: str | None, tip: str, git: Git) -> bool:
    """Cannot be told while the remote's tip has not been fetched. The push looks again."""
    return bool(git.maybe("-C", repo, "rev-list", "-1", f"{tip}..{ref or 'HEAD'}", "--"))
