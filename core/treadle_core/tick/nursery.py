"""A small process that has done the imports once, and forks a tick process for each job.

It lives as long as its driver. The processes that it forks live on without either.
"""

import importlib
import os
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from functools import partial

from treadle_core.agents.claude.agent import SESSION_MODULE
from treadle_core.loop.events import Finished
from treadle_core.sandbox.landlock import adopt_orphans
from treadle_core.sandbox.supervisor import end_descendants
from treadle_core.tick.folder import Entry, Started
from treadle_core.tick.order import Order
from treadle_core.tick.process import serve_order

PLAIN_JOB, CLAUDE_JOB = b".", b"c"


def main() -> None:
    # Libraries pass this environment on to what they start, and agents must see none of it.
    os.environ.clear()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for model in (Order, Finished, Entry, Started):
        model.model_rebuild()
    driver = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    while True:
        kind, fds, _, _ = socket.recv_fds(driver, 1, 2)
        if not kind:
            return
        if kind == CLAUDE_JOB:
            importlib.import_module(SESSION_MODULE)
        _fork(partial(_keep, driver, link=fds[1]))
        for fd in fds:
            os.close(fd)


def _keep(driver: socket.socket, link: int) -> None:
    """Stand over the working process, to end what it started if it is killed."""
    driver.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    adopt_orphans()
    os.waitpid(_fork(partial(_work, link)), 0)
    end_descendants()


def _work(link: int) -> None:
    serve_order(socket.socket(fileno=link))


def _fork(live: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        live()
    except BaseException as error:
        # Without the message, which could quote the order and its secrets.
        trace = "".join(traceback.format_tb(error.__traceback__))
        print(trace, type(error).__name__, getattr(error, "strerror", ""), file=sys.stderr)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
