"""Proves any commit against a base, with no agent and no model."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from treadle_core.config.settings import Settings
from treadle_core.engine.plan import plan, project_config
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.forges.addresses import PULL_REQUEST
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed, Obstructed, Outcome, Prepared, Proved
from treadle_core.loop.spec import Project, Spec
from treadle_core.loop.states import Prepare, Prove
from treadle_core.sandbox.policy import require_sandbox
from treadle_core.setups.files import ProjectFiles
from treadle_core.setups.plan import suggest_check
from treadle_core.text import tail
from treadle_core.workspace.checkpoint_repo import GITLINK, CheckpointRepo
from treadle_core.workspace.git import FETCH_AND_NO_MORE, Git, GitError, remote_access
from treadle_core.workspace.source_repo import Source
from .dry_run import UnstoredLoop

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


def verify(head: str, request: Request, settings: Settings, tell: Callable[[str], None]) -> Loop:
    """A loop that is never stored, and that holds the proof."""
    git = Git(remote_access(settings.env))
    spec, _ = plan(request.but(base=request.base or "HEAD"), settings, None)
    if spec.project is None:
        raise Refused("Run this inside a repository, or name one with --project.")
    require_sandbox(spec.sandbox, configured := project_config(settings.config, spec), settings.env)
    try:
        with tempfile.TemporaryDirectory(dir=settings.home.path) as scratch:
            source = _source(spec.project, Path(scratch), git)
            commit = _commit_of(head, source)
            base = _base_of(commit, request.base, configured.base if configured else None, source)
            check = spec.check or _suggested_check(spec.project, request)
            tell(f"Proving {commit[:10]} against {base[:10]} with `{check}`.")
            return _prove(spec.but(base=base, check=check), commit, source, settings)
    except GitError as error:
        raise Refused(f"git could not get the commits: {error}") from None


def is_verified(loop: Loop) -> bool:
    return loop.is_proved and loop.went_red_to_green and not needs_a_look(loop)


def needs_a_look(loop: Loop) -> bool:
    return loop.proof is not None and (loop.proof.has_a_question or bool(loop.proof.concerns))


def _prove(spec: Spec, commit: str, source: Source, settings: Settings) -> Loop:
    with closing(UnstoredLoop(spec, settings, "fresh")) as unstored:
        unstored.loop = unstored.loop.but(goes_anyway=_names_a_new_file(spec, commit, source))
        if not isinstance(prepared := unstored.run(Prepare()), Prepared):
            raise _refusal(prepared)
        checkpoints = CheckpointRepo(unstored.workspace.checkpoints, source.git)
        checkpoints.remote.at(checkpoints.path)(
            *FETCH_AND_NO_MORE, "--update-shallow", source.path, commit
        )
        checkpoints.fetch_large_files(commit)
        base, hosts = prepared.baseline.start.commit, unstored.known_hosts
        if any(GITLINK in (c.before.mode, c.after.mode) for c in checkpoints.changes(base, commit)):
            raise Refused("The change moves a submodule, and a proof keeps those of the base.")
        checkpoint = checkpoints.checkpoint(base, commit)
        unstored.loop = unstored.loop.but(baseline=prepared.baseline, checkpoint=checkpoint)
        unstored.known_hosts = hosts.but(for_setup=(*hosts.for_setup, *prepared.setup_hosts))
        if not isinstance(proved := unstored.run(Prove()), Proved):
            raise _refusal(proved)
        return unstored.loop.but(proof=proved.proof)


def _names_a_new_file(spec: Spec, commit: str, source: Source) -> bool:
    """Then the base is bound to lack something."""
    listing = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", spec.base or "", commit)
    added = source.git.inside(str(source.path))(*listing).split("\0")
    return any(Path(path).name in (spec.check or "") for path in added if path)


def _refusal(outcome: Outcome) -> Refused:
    if isinstance(outcome, Obstructed):
        refused = f"It was refused {', '.join(outcome.hosts)}. List that under a project's `hosts`."
        return Refused(
            f"`{outcome.run.command}` cannot run on the base. {outcome.detail or refused}"
        )
    assert isinstance(outcome, Failed)
    return Refused(f"{outcome.detail}\n{tail(outcome.output, 1_500)}".strip())


def _source(project: Project, scratch: Path, git: Git) -> Source:
    if project.is_local:
        return Source(Path(project.repo), git)
    git("clone", "--quiet", "--bare", "--", project.repo, scratch)
    return Source(scratch, git)


def _commit_of(head: str, source: Source) -> str:
    """A pull request is fetched from `origin`. That adds objects, and moves no branch."""
    git, request = source.git.inside(str(source.path)), PULL_REQUEST.fullmatch(head)
    if not request or (head.isdigit() and git.maybe("rev-parse", "--verify", f"{head}^{{commit}}")):
        return source.resolve(head)
    if not (address := git.maybe("config", "remote.origin.url")):
        raise Refused(f"There is no remote `origin` to get pull request {request[2]} from.")
    origin = address.lower().removesuffix("/").removesuffix(".git")
    if request[1] and not origin.endswith(request[1].lower()):
        raise Refused(f"That pull request is of {request[1]}, which is not this project's origin.")
    if not (listed := git("ls-remote", "origin", ref := f"refs/pull/{request[2]}/head")):
        raise Refused(f"The remote `origin` has no pull request {request[2]}.")
    git(*FETCH_AND_NO_MORE, "origin", ref)
    return listed.split()[0]


def _base_of(commit: str, given: str | None, usual: str | None, source: Source) -> str:
    if given:
        return source.resolve(given)
    git = source.git.inside(str(source.path))
    names = [usual] if usual else _DEFAULT_BRANCHES
    shared = (git.maybe("merge-base", "--end-of-options", commit, name) for name in names)
    base = next(filter(None, shared), None)
    if base is None or base == commit:
        why = "is part of" if base else "shares no commit with"
        raise Refused(
            f"{commit[:10]} {why} the default branch. Say what it is based on with --base."
        )
    return base


def _suggested_check(project: Project, request: Request) -> str:
    root = Path(project.repo)
    if (
        request.check is None
        and project.is_local
        and (check := suggest_check(ProjectFiles(root, root / project.workdir)))
    ):
        return check
    raise Refused("A proof needs a check. Give one with --check.")
