"""Tells a first run that fails for want of something from one that fails because of the code."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from treadle_core.files import real_path
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.outcomes import Obstructed
from treadle_core.sandbox.paths import lies_in
from treadle_core.setups.files import words_of
from .context import JobContext

_MOST_HOSTS = 10
_NO_PROGRAM = re.compile(
    r"(?m)^(?:\S*sh|\S+\.sh): (?:line )?(?:\d+: )?([\w.+-]+): (?:command )?not found$"
    r"|^(?:make(?:\[\d+])?|(?:/usr/bin/)?env): [‘']?([\w.+-]+|[\w.]+/bin/[\w.+-]+)[’']?: "
    r"No such file or directory$"
    r"|^\S*python[\d.]*: No module named (pytest|tox|nox|coverage|mypy|ruff)$"
    r'|exec: "([\w.+-]+)": executable file not found'
    r"|\bspawn(?:Sync)? ([\w.+-]+) ENOENT"
    r"|^error: no such command: `([\w-]+)`"
    r"|^error: rustup could not choose a version of (\w+)"
)
_NOT_FOUND = re.compile(
    r"(?i)no such file|ENOENT|not found|not exist|cannot (find|open)|can't open"
)
_NOT_ALLOWED = re.compile(r"(?i)permission denied|EACCES")
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS")
_PATH = re.compile(r"""(?<![\w./:-])/[\w.@+-]+(?:/[\w.@+-]+)+""")
_NO_TERMINAL = re.compile(r"(?i)out of pty devices|/dev/ptmx")
_NO_DOCKER = re.compile(r"(?i)docker\.sock|cannot connect to the docker daemon|docker environment")


def obstacle_to(ctx: JobContext, run: CheckRun) -> Obstructed | None:
    if (refused := hosts_in_the_way(ctx, run)) or ctx.loop.goes_anyway:
        return refused
    lack = next(
        chain(_lacks(ctx, run.output), _still_encrypted(ctx, run), _not_copied(ctx, run)), None
    )
    return Obstructed(run=run, detail=lack) if lack else None


def hosts_in_the_way(ctx: JobContext, run: CheckRun) -> Obstructed | None:
    hosts = [host for host in ctx.refused_hosts if host not in ctx.input.known_hosts.declined]
    return Obstructed(run=run, hosts=tuple(hosts[:_MOST_HOSTS])) if hosts else None


def _lacks(ctx: JobContext, output: str) -> Iterator[str]:
    for missing in _NO_PROGRAM.finditer(output):
        yield (
            f"It needs `{next(filter(None, missing.groups()))}`, which is not installed. Put it on "
            "this machine's PATH, or have the project's `setup` install it."
        )
    if ctx.input.policy.level == "off":
        return
    if _NO_DOCKER.search(output):
        yield (
            "It needs Docker, whose socket is a way out of the sandbox. Start what it needs with "
            "the project's `services`, or accept the risk and list the socket under `sockets`."
        )
    if ctx.input.policy.level == "files" and _NO_TERMINAL.search(output):
        yield 'It needs a pseudo-terminal, which `sandbox = "files"` does not have.'
    for line in output.splitlines():
        yield from filter(None, (_about_path(ctx, line, path) for path in _PATH.findall(line)))


def _still_encrypted(ctx: JobContext, run: CheckRun) -> Iterator[str]:
    checkout, named = ctx.runner.checkout, words_of(f"{run.command} {run.output}")
    paths = {os.path.normpath(f"{ctx.loop.spec.workdir}/{word.strip(':.')}") for word in named}
    for path, name in checkout.unfiltered(checkout.commit, paths).items():
        yield (
            f"It reads {path}, which the git filter “{name}” has not been run on. To give the "
            "sandbox your own copy, list it under the project's `copy`."
        )


def _not_copied(ctx: JobContext, run: CheckRun) -> Iterator[str]:
    project = ctx.loop.spec.project
    lines = filter(_NOT_FOUND.search, run.output.splitlines())
    for word in sorted(words_of("\n".join(lines))) if project and project.is_local else ():
        path = os.path.normpath(os.path.join(ctx.loop.spec.workdir, word.rstrip(":.")))  # noqa: PTH118
        is_lacking = not (path.startswith(("/", "..")) or (ctx.workspace.work / path).exists())
        if project and is_lacking and Path(project.repo, path).is_file():
            yield (
                f"It reads {path}, which is in your folder and not in the commit. List it under "
                "the project's `copy`, or have the check make it."
            )


def _about_path(ctx: JobContext, line: str, path: str) -> str | None:
    """Only where the same would work outside the sandbox."""
    policy, path = ctx.input.policy, path.rstrip(".")
    own = (str(ctx.input.home), *policy.grants.write, *ctx.input.held_out.read, "/proc", "/sys")
    if not (found := real_path(path)) or lies_in(real := str(found), own):
        return None
    is_readable = lies_in(real, policy.grants.read) and not lies_in(real, policy.grants.masked)
    is_refused = _READ_ONLY.search(line) or (policy.level == "files" and _NOT_ALLOWED.search(line))
    if (_NOT_FOUND.search(line) or is_refused) and not is_readable and os.access(path, os.R_OK):
        return (
            f"It uses {path}, which is on this machine and not in the sandbox. "
            "Add it to the project's `read`, `write` or `sockets`."
        )
    if is_refused and (os.access(path, os.W_OK) or os.access(Path(path).parent, os.W_OK)):
        return (
            f"It writes to {path}, which the sandbox does not allow. "
            "Add its folder to the project's `write`."
        )
    return None
