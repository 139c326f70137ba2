"""Turns a new process into a sandbox, and runs the services and the program in it."""

import errno
import gc
import os
import pickle
import resource
import signal
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

from .backends import BACKENDS, syscalls
from .backends.namespaces import HELPER_NAME, exit_code
from .backends.protocol import Launch, send
from .shell import SHELL

SERVICES_MODULE = "treadle_core.sandbox.services"
NOT_STARTED = 125
NOT_EXECUTABLE = 126
NOT_FOUND = 127
_MISSING = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
# Python ignores or handles these, and a program would inherit that.
_SIGNALS = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTERM, signal.SIGALRM, signal.SIGINT)
# So that one file may pass the limit, which is how the loop comes to be held.
_DISK_SLACK_BYTES = 1 << 30


def main() -> None:
    """For a library that insists on starting the program, and gives its arguments and variables."""
    file, *arguments = sys.argv[1:]
    with open(file, "rb") as saved:
        launch: Launch = pickle.load(saved)
    os.setsid()
    env = {**os.environ, "PWD": launch.cwd}
    enter(launch._replace(argv=(*launch.argv, *arguments), env=env))


def enter(launch: Launch) -> NoReturn:
    try:
        # A collection would close numbers that other files have by now.
        gc.disable()
        os.closerange(3, 2**31 - 1)
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        control = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        control.connect(launch.control)
        try:
            _run(launch, control)
        except Exception as error:
            send(control, "broken", str(error))
    finally:
        os._exit(NOT_STARTED)


def _run(launch: Launch, control: socket.socket) -> NoReturn:
    backend = BACKENDS[launch.level]
    if launch.services:
        # Imported here: it is slow, and Treadle's own files are out of sight further down.
        from .services import start_services
    _give_way(launch.disk)
    env = {**launch.env, **backend.enter(launch, control)}
    if not (backend.is_a_machine or launch.services):
        _start(launch, env, in_place=True)
    syscalls.hide_memory(HELPER_NAME)
    syscalls.adopt_orphans()
    if launch.services and (trouble := start_services(SHELL, launch.services, launch.cwd, env)):
        os.write(2, f"{trouble}\n".encode(errors="replace"))
        if launch.needs_services:
            send(control, "no_service")
            os._exit(NOT_STARTED)
    program = _start(launch, env, in_place=False)
    # Whoever reads its output must see the end when the program closes it.
    os.closerange(0, 3)
    while (ended := os.wait())[0] != program:
        pass
    if backend.is_a_machine:
        _end_the_rest()
        # Taking a sandbox down is slow, and the job process need not wait for it.
        send(control, "ended", str(exit_code(ended[1])))
    os._exit(exit_code(ended[1]))


def _end_the_rest() -> None:
    assert os.getpid() == 1
    with suppress(ProcessLookupError, ChildProcessError):
        os.kill(-1, signal.SIGKILL)
        while os.wait():
            pass


def _give_way(disk: int) -> None:
    """If the machine runs short before a limit is noticed, others must not be the ones to pay."""
    with suppress(OSError), open("/proc/self/oom_score_adj", "wb", buffering=0) as file:
        file.write(b"1000")
    if syscalls.has_low_priority():
        syscalls.lower_priority()
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_FSIZE, (disk + _DISK_SLACK_BYTES,) * 2)


def _start(launch: Launch, env: Mapping[str, str], *, in_place: bool) -> int:
    name = launch.cwd
    try:
        os.chdir(launch.cwd)
        name = launch.argv[0]
        if in_place:
            os.execve(name, launch.argv, env)
        if syscalls.has_low_priority():
            # A session of its own would have the usual priority again.
            return os.posix_spawn(name, launch.argv, env, setpgroup=0)
        return os.posix_spawn(name, launch.argv, env, setsid=True)
    except OSError as error:
        os.write(2, os.fsencode(f"{name}: {error.strerror}\n"))
        os._exit(NOT_FOUND if error.errno in _MISSING else NOT_EXECUTABLE)
