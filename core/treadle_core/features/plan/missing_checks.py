"""Tells a check that could not run from one that ran and failed."""

import re

from treadle_core.loop.evidence import CheckRun

_NO_PROGRAM = (126, 127)
_MISSING = re.compile(
    r"(?:No module named|Cannot find module|has no attribute|No rule to make target|Could not find"
    r"|Missing script:|is not importable:|can.t open file|cannot open|Can.t open)"
    r""" ['"`]?([^\s'"`:]+)"""
)
_NOTHING_TO_SEARCH = re.compile(
    r"(?m)^(?:[ef]?grep|rg|cat|find|diff|cmp): (.+): No such file or dir"
)
# Code, or words that select tests. They may name what the work is to add.
_NO_TARGET = re.compile(r"""(?s)<<.*|'[^']* [^']*'|"[^"]* [^"]*"| -k +\S+""")


def cannot_run(run: CheckRun) -> bool:
    """It ran out of time, found no test, or lacks its program or what it tells that to run."""
    if run.skipped_acceptance_tests:
        return False
    if run.exit_code is None or run.exit_code in _NO_PROGRAM or run.missing_path:
        return True
    lacks_its_target = run.exit_code and not run.ran and _names_what_is_missing(run)
    return bool(lacks_its_target) or (run.ran_no_tests and not run.failed)


def waits_for_a_test(run: CheckRun) -> bool:
    """Or for a script. A file that it only reads is part of the work."""
    return cannot_run(run) and not run.missing_path


def path_never_read(run: CheckRun, at_the_start: CheckRun | None) -> str | None:
    """`! grep TODO scr/` passes on a mistyped path. One that the work has deleted is no such."""
    if not run.passed or run.ran or "||" in run.command:
        return None
    paths = (one.strip("'‘’") for one in _NOTHING_TO_SEARCH.findall(run.output))
    was_missing = at_the_start is None or at_the_start.missing_path
    return next((one for one in paths if was_missing and one in run.command), None)


def complaint(run: CheckRun) -> str:
    """The line of its output that says what is missing, or else the last."""
    if run.missing_path:
        return f"there is no {run.missing_path}"
    lines = run.output.strip().split("\n")
    return next((one for one in lines if _MISSING.search(one) or "not found" in one), lines[-1])


def _names_what_is_missing(run: CheckRun) -> bool:
    words = re.findall(r"[\w./@:-]+", _NO_TARGET.sub(" ", run.command))
    targets = {word.removeprefix("./").rstrip("/") for word in words}
    modules = {one.removesuffix(".py").replace("/", ".") for one in targets}
    for name in _MISSING.findall(run.output):
        is_a_file = any(f"/{name}".endswith(f"/{one}") for one in targets)
        is_a_part = any(name in one.split(".") for one in targets if "/" not in one)
        if is_a_file or is_a_part or name.replace("/", ".") in modules:
            return True
    return False
