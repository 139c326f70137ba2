"""Fills a new vault from a project, with its base and what has been pushed, and nothing else."""

import re
from pathlib import Path

from treadle_core.workspace.git import Git

# The branches of other loops.
_OF_LOOPS = re.compile(r"refs/(heads|remotes/[^/]+)/treadle([/-]|$)")
_USUAL_DEFAULTS = ("main", "master")
_HEADS, _ORIGIN = "refs/heads/", "refs/remotes/origin/"
_SERVE_A_PART = (
    "git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack"
)

Refs = dict[str, str]


def clone_remote(outward: Git, address: str, vault: Path) -> None:
    clone = ("clone", "--bare", "--no-local", "--template=")
    outward("-c", "clone.defaultRemoteName=origin", *clone, "--", address, vault)
    git = outward.sealed().at(vault)
    branches = _refs(git, _HEADS)
    _write(git, _as_origin(branches, git.maybe("rev-parse", "--verify", "HEAD")))


def clone_local(outward: Git, repo: str, vault: Path, ref: str) -> None:
    """A developer's own repository also holds branches that nobody else is meant to see."""
    source, git = outward.inside(repo), outward.sealed().at(vault)
    kind, is_bare = source("rev-parse", "--show-object-format", "--is-bare-repository").split()
    git("init", "--quiet", "--bare", "--template=", f"--object-format={kind}")
    git("config", "remote.origin.url", repo)
    base = source.maybe("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    head = source.maybe("rev-parse", "--verify", "HEAD")
    if is_bare == "true":
        refs = _refs(source, _HEADS)
        refs |= _as_origin(refs, head)
    else:
        head = base and head and source.maybe("merge-base", base, head)
        refs = _refs(source, "refs/remotes/")
        refs = _standing_in_for_local(source, base, refs) | refs
    refs |= {"refs/base": base} if base else {}
    wanted = "".join(f"{commit}:{name}\n" for name, commit in refs.items())
    fetch = (
        "fetch",
        "--quiet",
        "--keep",
        "--update-shallow",
        "--no-auto-gc",
        "--no-write-fetch-head",
    )
    if wanted:
        outward.at(vault)(*fetch, *_as_partial_as(source, git), "--stdin", "origin", stdin=wanted)
    _write(git, {"HEAD": head} if head else {})
    _copy_filter_attributes(source, vault)


def fetch_missing_files(outward: Git, commit: str) -> None:
    """In a partial clone, a comparison with nothing asks for all of the commit's files at once."""
    if outward.maybe("config", "remote.origin.promisor"):
        outward("diff-tree", "-r", "--shortstat", outward("mktree"), commit)


def _standing_in_for_local(source: Git, base: str | None, pushed: Refs) -> Refs:
    """Checks name `main` and `origin/main`. Each gets as much of it as the loop may see."""
    if base is None:
        return {}
    refs = _refs(source, "--merged", base, _HEADS)
    for name in _USUAL_DEFAULTS:
        if _HEADS + name not in refs:
            shown = pushed.get(_ORIGIN + name) or source.maybe("merge-base", base, _HEADS + name)
            refs |= {_HEADS + name: shown} if shown else {}
    has_an_origin = any(name.startswith(_ORIGIN) for name in pushed)
    default = next(filter(None, (refs.get(_HEADS + name) for name in _USUAL_DEFAULTS)), base)
    return refs if has_an_origin else refs | _as_origin(refs, default)


def _as_partial_as(source: Git, git: Git) -> list[str]:
    """What a partial clone lacks is asked of it first, and then of its own remote."""
    found = source.maybe("config", "--get-regexp", r"^remote\..*\.partialclonefilter$")
    if not found:
        return []
    key, _, left_out = found.splitlines()[0].partition(" ")
    upstream = source("remote", "get-url", key.removeprefix("remote.").rpartition(".")[0])
    settings = {
        "remote.origin.uploadpack": _SERVE_A_PART,
        "remote.origin.promisor": "true",
        "remote.upstream.url": upstream,
        "remote.upstream.promisor": "true",
    }
    for name, value in settings.items():
        git("config", name, value)
    return [f"--filter={left_out}"]


def _copy_filter_attributes(source: Git, vault: Path) -> None:
    file = Path(source("rev-parse", "--path-format=absolute", "--git-path", "info/attributes"))
    if file.is_file() and (lines := re.findall(rb"(?m)^.*\bfilter=.*\n?", file.read_bytes())):
        (vault / "info").mkdir(exist_ok=True)
        (vault / "info/attributes").write_bytes(b"".join(lines))


def _refs(git: Git, *selection: str) -> Refs:
    listed = git("for-each-ref", "--format=%(refname) %(objectname)", *selection).splitlines()
    return {name: commit for name, commit in map(str.split, listed) if not _OF_LOOPS.match(name)}


def _as_origin(branches: Refs, head: str | None) -> Refs:
    refs = {_ORIGIN + name.removeprefix(_HEADS): commit for name, commit in branches.items()}
    return refs | ({f"{_ORIGIN}HEAD": head} if head else {})


def _write(git: Git, refs: Refs) -> None:
    """Packed, since that one file is what each checkout's own `.git` gets."""
    updates = "".join(f"update {name} {commit}\n" for name, commit in refs.items())
    git("update-ref", "--no-deref", "--stdin", stdin=updates)
    git("pack-refs", "--all")
