"""Fills a new repo from a project, with its base and what has been pushed, and nothing else."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from treadle_core.files import name_for, write_whole
from .git import Git
from .pack_pool import PackPool

# The branches of other loops.
_OF_LOOPS = re.compile(r"refs/(heads|remotes/[^/]+)/treadle([/-]|$)")
_USUAL_DEFAULTS = ("main", "master")
_HEADS, _ORIGIN = "refs/heads/", "refs/remotes/origin/"

Refs = dict[str, str]


def clone_remote(outward: Git, address: str, checkpoints: Path, ref: str, pools: Path) -> None:
    """It downloads only what no loop has had before."""
    checkpoints.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=checkpoints, prefix="tmp") as scratch:
        known, copy = Path(scratch, "known"), Path(scratch, "copy")
        has_any = PackPool(pools / name_for(address, "")).lend_all(outward, known)
        clone = ("clone", "--bare", "--no-local", "--template=", *("--reference", known) * has_any)
        outward("-c", "clone.defaultRemoteName=origin", *clone, "--", address, copy)
        _clone(outward.sealed().at(copy), address, outward.sealed().at(checkpoints), ref, pools)


def clone_local(outward: Git, repo: str, checkpoints: Path, ref: str, pools: Path) -> None:
    checkpoints.mkdir(parents=True, exist_ok=True)
    _clone(outward.inside(repo), repo, outward.sealed().at(checkpoints), ref, pools)


def _clone(source: Git, address: str, git: Git, ref: str, pools: Path) -> None:
    """A developer's own repository also holds branches that nobody else is meant to see."""
    asked = ("--show-object-format", "--is-bare-repository", "--path-format=absolute")
    kind, is_bare, git_dir = source("rev-parse", *asked, "--git-common-dir").split("\n", 2)
    git("init", "--quiet", "--bare", "--template=", f"--object-format={kind}")
    git("config", "remote.origin.url", address)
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
    shallow = Path(git_dir, "shallow")
    ends = shallow.read_text() if shallow.exists() else ""
    if refs:
        likely = (*(_ORIGIN + name for name in ("HEAD", *_USUAL_DEFAULTS)), "refs/base", *refs)
        trunk = next(refs[name] for name in likely if name in refs)
        PackPool(pools / name_for(address, ends)).copy_history(source, git, trunk, refs.values())
    if ends and (own_ends := _present(git, ends.split())):
        (git.git_dir / "shallow").write_text("".join(f"{end}\n" for end in sorted(own_ends)))
    _write(git, refs | _copy_tags(source, git))
    if head:
        git("update-ref", "--no-deref", "HEAD", head)
    _note_upstream(source, git)
    _copy_filter_attributes(Path(git_dir, "info/attributes"), git.git_dir)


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


def _copy_tags(source: Git, git: Git) -> Refs:
    """Those that name a commit which the repo has."""
    fields = "--format=%(refname) %(objectname) %(*objectname)"
    rows = [line.split() for line in source("for-each-ref", fields, "refs/tags/").splitlines()]
    present = _present(git, (row[-1] for row in rows)) if rows else set()
    tags = {row[0]: row[1] for row in rows if row[-1] in present}
    if annotations := {*tags.values()} - present:
        with tempfile.TemporaryFile(dir=git.git_dir, buffering=0) as listed:
            listed.write("".join(f"{name}\n" for name in annotations).encode())
            source.send_objects(listed, git)
    return tags


def _note_upstream(source: Git, git: Git) -> None:
    """What a partial clone lacks is asked of its own remote."""
    if name := _promisor(source):
        git("config", "remote.upstream.url", source("remote", "get-url", name))
        git("config", "remote.upstream.promisor", "true")
        for pack in git.git_dir.glob("objects/pack/*.pack"):
            pack.with_suffix(".promisor").touch()


def _present(git: Git, objects: Iterable[str]) -> set[str]:
    asked = "".join(f"{name}\n" for name in objects)
    return {*git("cat-file", "--batch-check=%(objectname)", stdin=asked).splitlines()}


def _copy_filter_attributes(file: Path, checkpoints: Path) -> None:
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
    lines = (f"{commit} {name}\n" for name, commit in sorted(refs.items()))
    write_whole(git.git_dir / "packed-refs", os.fsencode("".join(lines)), durably=True)
