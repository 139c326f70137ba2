"""Picks the acceptance tests from the files that the assistant has written."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from treadle_core.errors import Refused
from treadle_core.features.plan.state import AcceptanceTest, stem_of
from treadle_core.proof.syntax import language_of
from treadle_core.workspace.checkpoint_repo import Change, CheckpointRepo
from treadle_core.workspace.path_patterns import GOVERNING, STEERING, TESTS

MAX_TEST_FILES = 20
MAX_TEST_BYTES = 200_000
# A check reads these without naming them.
_READ_BY = {
    "make": ("makefile", "gnumakefile"),
    "just": ("justfile",),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    **dict.fromkeys(("npm", "pnpm", "yarn"), ("package.json",)),
}
_OF_DATA = (".txt", ".json", ".csv", ".tsv", ".xml", ".yml", ".yaml", ".log", ".in", ".out")
_GENERAL_FOLDER = re.compile(r"(?i)_*tests?_*|src|lib|docs?")
_HELPS_TESTS = re.compile(r"(?i)helper|fixture|fake|mock|support|harness|testing|testutil|cases")
_ASSERTS = re.compile(rb"\bassert|\bexpect\(")
_OF_A_PACKAGE = ("__init__", "__main__", "index", "mod", "main")


def acceptance_tests(
    repo: CheckpointRepo, base: str, written: list[Change], ignored: list[str], checks: str
) -> tuple[AcceptanceTest, ...]:
    drafted = [
        one
        for one in written
        if one.after.mode.startswith("100") and one.path.isprintable()
        if not (GOVERNING.match_file(one.path) or STEERING.match_file(one.path))
    ]
    new = [one for one in drafted if one.is_new and not _is_under_test(repo, one, checks)]
    # Running tests may leave a database or a log among them.
    texts = [one for one in drafted if one.added is not None and one.path not in ignored]
    tests = [one for one in texts if TESTS.match_file(one.path)]
    _check_count(tests)
    used = {*tests, *_used_by(repo, f"{checks} {_text_of(repo, tests)}", {*new} - {*tests})}
    _check_count(changes := [one for one in drafted if one in used])
    _check_that_none_is_run(repo, checks, [one for one in written if one not in used])
    contents = {one: repo.blob(one.after) for one in changes}
    if sum(map(len, contents.values())) > MAX_TEST_BYTES:
        raise Refused(f"Its test files hold more than {MAX_TEST_BYTES // 1000} kB.")
    for one, content in contents.items():
        if one.added is None or content.decode(errors="replace").encode() != content:
            raise Refused(
                f"Its test file {one.path} is not text in UTF-8, so nobody could read it."
            )
    return tuple(
        AcceptanceTest(
            path=one.path,
            mode=one.after.mode,
            text=content.decode(),
            replaces=None if one.is_new else repo.read(base, one.path),
        )
        for one, content in contents.items()
    )


def _is_under_test(repo: CheckpointRepo, file: Change, checks: str) -> bool:
    """A stub or a solution: code that tests import, and that neither checks nor helps them."""
    path = PurePosixPath(file.path)
    if not language_of(file.path) or TESTS.match_file(file.path) or _HELPS_TESTS.search(file.path):
        return False
    is_run = re.search(rf"-m \S*\b{re.escape(path.stem)}\b|{re.escape(path.name)}", checks)
    return not (is_run or _ASSERTS.search(repo.content(file.after)))


def _check_count(files: list[Change]) -> None:
    if len(files) > MAX_TEST_FILES:
        raise Refused(f"It wrote {len(files)} test files, and {MAX_TEST_FILES} is the most.")


def _used_by(repo: CheckpointRepo, text: str, files: set[Change]) -> set[Change]:
    """Those that it names, and those that they name in turn."""
    words = _words(text)
    named = {one for one in files if _is_named(PurePosixPath(one.path), words)}
    return named and named | _used_by(repo, _text_of(repo, named), files - named)


def _is_named(path: PurePosixPath, words: set[str]) -> bool:
    """Also as a module is, with no suffix, or as data is, by its folder."""
    is_data = path.suffix in _OF_DATA and not _GENERAL_FOLDER.fullmatch(path.parent.name)
    goes_by_its_folder = is_data or path.stem in _OF_A_PACKAGE
    names = {stem_of(path.name), *[path.parent.name] * goes_by_its_folder}
    return bool(names & words) or _is_implied(path, words)


def _is_implied(path: PurePosixPath, words: set[str]) -> bool:
    return any(path.name.lower() in _READ_BY.get(word, ()) for word in words)


def _check_that_none_is_run(repo: CheckpointRepo, checks: str, dropped: list[Change]) -> None:
    """Or the worker would be left to write the check by which it is judged."""
    words = _words(checks)
    for one in dropped:
        path = PurePosixPath(one.path)
        has_a_new_target = _is_implied(path, words) and (
            words & _words(repo.content(one.after)) - _words(repo.content(one.before))
        )
        if has_a_new_target or (path.suffix == ".sh" and path.name in checks):
            raise Refused(
                f"A check needs its changes to {one.path}, which Treadle does not keep. "
                "Ask again for checks that leave that file as it is."
            )


def _words(text: str | bytes) -> set[str]:
    return {*re.findall(r"[\w-]+", os.fsdecode(text))}


def _text_of(repo: CheckpointRepo, files: Iterable[Change]) -> str:
    return b"\n".join(repo.blob(one.after) for one in files).decode(errors="replace")
