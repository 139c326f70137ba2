"""Starts a project's services inside a sandbox, one after the other, each until it is ready."""

import os
import shutil
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil

READY_WITHIN_S = 60
# A server may listen a moment before it takes requests, and is busy until then.
_CALM_LOOKS, _CALM_WITHIN_S = 4, 2
_LOOK_EVERY_S = 0.02
_MOST_COPIES, _MOST_COPIED_BYTES = 3_000, 100 << 20
_INSTALLED = (".git", ".venv", "node_modules", "target")
_LOG_BYTES = 2_000
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def start_services(
    shell: str, commands: Iterable[str], cwd: str, env: Mapping[str, str]
) -> str | None:
    """Returns why one did not start. They work in a scratch copy of the project."""
    folder = Path(tempfile.mkdtemp(prefix="services-", dir=env["TMPDIR"]))
    _copy(Path(cwd), folder / "work")
    (folder / "home").mkdir()
    for entry in Path(env["HOME"]).iterdir():
        (folder / "home" / entry.name).symlink_to(entry)
    for number, command in enumerate(commands, 1):
        log = folder / f"{number}.log"
        earlier = set(psutil.Process().children(recursive=True))
        with log.open("wb") as output:
            service = subprocess.Popen(
                [shell, "-c", command],
                cwd=folder / "work",
                env={**env, "HOME": str(folder / "home")},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        if trouble := _wait_until_ready(service, earlier):
            printed = log.read_bytes()[-_LOG_BYTES:].decode(errors="replace")
            return f"{printed}The service `{command}` {trouble}."
    return None


def _copy(project: Path, target: Path) -> None:
    """Outer files first. What is installed, large, or past the limit is linked to instead."""
    pending, entries, size = deque([(project, target)]), 0, 0
    while pending:
        source, copy = pending.popleft()
        copy.mkdir()
        for entry in os.scandir(source):
            entries, bulk = entries + 1, entry.stat(follow_symlinks=False).st_size
            fits = entries <= _MOST_COPIES and size + bulk <= _MOST_COPIED_BYTES
            if entry.is_symlink():
                (copy / entry.name).symlink_to(os.readlink(entry))
            elif not (fits and os.access(entry, os.R_OK)) or entry.name in _INSTALLED:
                (copy / entry.name).symlink_to(entry.path)
            elif entry.is_dir():
                pending.append((Path(entry), copy / entry.name))
            elif entry.is_file():
                shutil.copy2(entry, copy)
                size += bulk


def _wait_until_ready(service: subprocess.Popen[bytes], earlier: set[psutil.Process]) -> str | None:
    def processes() -> set[psutil.Process]:
        return set(psutil.Process().children(recursive=True)) - earlier

    deadline = time.monotonic() + READY_WITHIN_S
    while service.poll() is None and not any(map(_listens, processes())):
        if time.monotonic() > deadline:
            return (
                f"neither listened nor exited within {READY_WITHIN_S} s. "
                "If it never listens, end the command with `&`"
            )
        time.sleep(_LOOK_EVERY_S)
    calm, deadline = 0, time.monotonic() + _CALM_WITHIN_S
    while calm < _CALM_LOOKS and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY_S)
        calm = 0 if any(map(_is_busy, processes())) else calm + 1
    return f"exited with {service.returncode}" if service.poll() else None


def _listens(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return any(
            found.status == psutil.CONN_LISTEN or (isinstance(found.laddr, str) and found.laddr)
            for found in process.net_connections("all")
        )
    return False


def _is_busy(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() in _BUSY
    return False
