"""Fills a new repo from a project, with its base and what has been pushed, and nothing else."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from treadle_core.files import remove
from .git import Git

# The branches of other loops.
_OF_LOOPS = re.compile(r"refs/(heads|remotes/[^/]+)/treadle([/-]|$)")
_USUAL_DEFAULTS = ("main", "master")
_HEADS, _ORIGIN = "refs/heads/", "refs/remotes/origin/"

Refs = dict[str, str]


def clone_remote(outward: Git, address: str, checkpoints: Path) -> None:
    clone = ("clone", "--bare", "--no-local", "--template=")
    outward("-c", "clone.defaultRemoteName=origin", *clone, "--", address, checkpoints)
    git = outward.sealed().at(checkpoints)
    branches = _refs(git, _HEADS)
    _write(git, _as_origin(branches, git.maybe("rev-parse", "--verify", "HEAD")))


def clone_local(outward: Git, repo: str, checkpoints: Path, ref: str) -> None:
    """A developer's own repository also holds branches that nobody else is meant to see."""
    source, git = outward.inside(repo), outward.sealed().at(checkpoints)
    kind, is_bare = source("rev-parse", "--show-object-format", "--is-bare-repository").split()
    checkpoints.mkdir(parents=True, exist_ok=True)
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
    _copy_history(source, git, checkpoints, refs.values())
    tags = _refs(source, "refs/tags/")
    present = _present(git, tags.values())
    refs |= {name: tag for name, tag in tags.items() if tag in present}
    _write(git, refs)
    if head:
        git("update-ref", "--no-deref", "HEAD", head)
    _note_upstream(source, git, checkpoints)
    _copy_filter_attributes(source, checkpoints)


def fetch_missing_files(outward: Git, commit: str) -> None:
    """In a partial clone, a comparison with nothing asks for all of the commit's files at once."""
    if _promisor(outward):
        nothing = outward("hash-object", "-t", "tree", "--stdin")
        outward("diff-tree", "-r", "--shortstat", nothing, commit)


def _promisor(git: Git) -> str | None:
    """The remote from which a partial clone gets what it lacks."""
    keys = git.maybe("config", "--name-only", "--get-regexp", r"^remote\..*\.promisor$", "true")
    return keys and keys.splitlines()[0].removeprefix("remote.").removesuffix(".promisor")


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


def _copy_history(source: Git, git: Git, checkpoints: Path, tips: Iterable[str]) -> None:
    """As much of it as the source has. A fetch would stop at what a partial clone lacks."""
    listing = ("rev-list", "--objects", "--missing=allow-any", "--stdin")
    packing = ("pack-objects", "--quiet", "--stdout", "--include-tag", "--delta-base-offset")
    with tempfile.TemporaryFile(dir=checkpoints, buffering=0) as wanted:
        wanted.write("".join(f"{tip}\n" for tip in tips).encode())
        with (
            source.piped(*listing, stdin=wanted, folder=checkpoints) as objects,
            source.piped(*packing, stdin=objects, folder=checkpoints) as pack,
            git.piped("index-pack", "--stdin", stdin=pack, folder=checkpoints),
        ):
            pass
    shallow = _own_file(source, "shallow")
    if shallow.exists() and (ends := _present(git, shallow.read_text().split())):
        (checkpoints / "shallow").write_text("".join(f"{commit}\n" for commit in sorted(ends)))


def _note_upstream(source: Git, git: Git, checkpoints: Path) -> None:
    """What a partial clone lacks is asked of its own remote."""
    if name := _promisor(source):
        git("config", "remote.upstream.url", source("remote", "get-url", name))
        git("config", "remote.upstream.promisor", "true")
        for pack in checkpoints.glob("objects/pack/*.pack"):
            pack.with_suffix(".promisor").touch()


def _present(git: Git, objects: Iterable[str]) -> set[str]:
    asked = "".join(f"{name}\n" for name in objects)
    return {*git("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()}


def _own_file(source: Git, name: str) -> Path:
    return Path(source("rev-parse", "--path-format=absolute", "--git-path", name))


def _copy_filter_attributes(source: Git, checkpoints: Path) -> None:
    file = _own_file(source, "info/attributes")
    if file.is_file() and (lines := re.findall(rb"(?m)^.*\bfilter=.*\n?", file.read_bytes())):
        (checkpoints / "info").mkdir(exist_ok=True)
        (checkpoints / "info/attributes").write_bytes(b"".join(lines))


def _refs(git: Git, *selection: str) -> Refs:
    listed = git("for-each-ref", "--format=%(refname) %(objectname)", *selection).splitlines()
    return {name: commit for name, commit in map(str.split, listed) if not _OF_LOOPS.match(name)}


def _as_origin(branches: Refs, head: str | None) -> Refs:
    refs = {_ORIGIN + name.removeprefix(_HEADS): commit for name, commit in branches.items()}
    return refs | ({f"{_ORIGIN}HEAD": head} if head else {})


def _write(git: Git, refs: Refs) -> None:
    """Packed, since that one file is what each checkout's own `.git` gets."""
    updates = "".join(f"update {name} {commit}\n" for name, commit in refs.items())
    git("update-ref", "--stdin", stdin=updates)
    git("pack-refs", "--all")
    remove(Path(git.env["GIT_DIR"], "refs/remotes"))
