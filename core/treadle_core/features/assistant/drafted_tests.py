"""Picks the acceptance tests from the files that the assistant has written."""

from pathlib import PurePosixPath

from treadle_core.errors import Refused
from treadle_core.features.plan.state import AcceptanceTest
from treadle_core.setups.files import words_of
from treadle_core.workspace.checkpoint_repo import Change, CheckpointRepo
from treadle_core.workspace.path_patterns import GOVERNING, STEERING, TESTS

MAX_TEST_FILES = 20
MAX_TEST_BYTES = 200_000
# Other files that a test names are mostly code, which is for the worker to write.
_READ_BY_TESTS = (".txt", ".json", ".jsonl", ".csv", ".tsv", ".xml", ".yml", ".yaml", ".out", ".in")


def acceptance_tests(
    repo: CheckpointRepo, base: str, written: list[Change], checks: str
) -> tuple[AcceptanceTest, ...]:
    drafted = [
        one
        for one in written
        if one.after.mode.startswith("100") and one.path.isprintable()
        if not (GOVERNING.match_file(one.path) or STEERING.match_file(one.path))
    ]
    new = [one for one in drafted if one.is_new]
    # Running tests may leave a database among them.
    tests = [one for one in drafted if TESTS.match_file(one.path) and one.added is not None]
    _check_count(tests)
    data = [one for one in new if one.path.endswith(_READ_BY_TESTS) or TESTS.match_file(one.path)]
    used = {*tests, *_used_by(repo, checks, new), *_named_in(_text_of(repo, tests), data)}
    _check_count(changes := [one for one in drafted if one in used])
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


def _check_count(files: list[Change]) -> None:
    if len(files) > MAX_TEST_FILES:
        raise Refused(f"It wrote {len(files)} test files, and {MAX_TEST_FILES} is the most.")


def _used_by(repo: CheckpointRepo, script: str, files: list[Change]) -> list[Change]:
    """Those that it names, and those that the scripts among them name in turn."""
    named = _named_in(script, files)
    scripts = [one for one in named if one.path.endswith(".sh") or not TESTS.match_file(one.path)]
    others = [one for one in files if one not in named]
    return named and named + _used_by(repo, _text_of(repo, scripts), others)


def _named_in(text: str, files: list[Change]) -> list[Change]:
    names = {PurePosixPath(word).name for word in words_of(text)}
    return [one for one in files if PurePosixPath(one.path).name in names]


def _text_of(repo: CheckpointRepo, files: list[Change]) -> str:
    return b"\n".join(repo.blob(one.after) for one in files).decode(errors="replace")
