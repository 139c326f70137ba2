"""A small process that has done the imports once, and forks a job process for each job.

It lives as long as its driver. The processes that it forks live on without either.
"""

import asyncio
import codecs
import gc
import importlib
import os
import select
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from treadle_core.agents.command import AgentResult
from treadle_core.features import FEATURES
from treadle_core.forges.github.forge import GitHub
from treadle_core.jobs.folder import JournalEntry, Started
from treadle_core.jobs.hooks import JOB_HOOKS
from treadle_core.jobs.job_input import REQUEST_BYTES, JobInput
from treadle_core.jobs.lease import has_run_out
from treadle_core.jobs.markdown import fenced
from treadle_core.jobs.process import run_job
from treadle_core.jobs.state_file import for_next_tick, parse_notes
from treadle_core.loop.budget import Cost
from treadle_core.loop.events import Finished
from treadle_core.loop.evidence import Checkpoint, CheckRun, Diffstat
from treadle_core.loop.notes import Notes, first_notes
from treadle_core.loop.outcomes import Returned, Ticked
from treadle_core.loop.states import Tick
from treadle_core.masking import Masker
from treadle_core.sandbox.backends.landlock import landlock_abi, rules_for
from treadle_core.sandbox.backends.protocol import Grants
from treadle_core.sandbox.backends.syscalls import adopt_orphans
from treadle_core.sandbox.supervisor import end_descendants
from treadle_core.sandbox.toolchains import uv_program
from treadle_core.setups.files import ProjectFiles
from treadle_core.setups.plan import manifest_stamps
from treadle_core.setups.python_needs import local_packages
from treadle_core.test_results import capture
from treadle_core.test_results.summaries import read_summary
from treadle_core.workspace.guidance import Guidance
from treadle_core.workspace.layout import TRASH_PREFIX
from treadle_core.workspace.path_patterns import KINDS

_USED_IN_EACH_TICK = (
    *(JobInput, Finished, JournalEntry, Started, Ticked, Returned, AgentResult),
    *(Checkpoint, Diffstat, CheckRun, Notes, Cost, Tick, Guidance),
)
# A job's input can name a forge only once its class has been imported.
_FORGES = (GitHub,)
_GLOBS_OF_EACH_TICK = ("*", "*.lock", "*.json", "[0-9]*.*", f"{TRASH_PREFIX}*")
_LOOK_EVERY_S = 0.2


def main() -> None:
    # Libraries pass this environment on to what they start, and agents must see none of it.
    os.environ.clear()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # Where it finds this, httpx imports a command line of its own, which takes 5 MB.
    sys.modules["rich"] = None  # type: ignore[assignment]
    JOB_HOOKS[:] = (resolve_name(feature.jobs)() for feature in FEATURES)
    _warm_up()
    driver = socket.socket(fileno=os.dup(sys.stdin.fileno()))
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    while True:
        request, fds, _, _ = socket.recv_fds(driver, REQUEST_BYTES, 3)
        if not request:
            return
        for module in request.decode().split():
            importlib.import_module(module)
        # A collection would touch, and so copy, every page that a fork shares with this process.
        gc.freeze()
        if fds:
            _fork(partial(_keep, driver, *fds[1:]))
        for fd in fds:
            os.close(fd)


def _warm_up() -> None:
    """Do once what every job process would do on its first use."""
    for model in (*_USED_IN_EACH_TICK, *_FORGES):
        model.model_rebuild()
    for part in (part for feature in FEATURES for part in feature.parts):
        part.model_rebuild()
    Masker()(fenced(for_next_tick(parse_notes(first_notes("").text))))
    codecs.lookup("utf-8-sig")
    read_summary("")
    uv_program()
    here = Path(__file__).parent
    manifest_stamps(files := ProjectFiles(here, here, ("true",)))
    local_packages(files)
    for pattern in _GLOBS_OF_EACH_TICK:
        next(here.glob(pattern), None)
    for kind in KINDS:
        kind.match_file("a")
    capture.warm_up()
    if landlock_abi():
        rules_for(Grants(read=("/", os.devnull), write=("/",)), devices=["/"]).close()
    tempfile.gettempdir()
    asyncio.new_event_loop().close()


def _keep(driver: socket.socket, link: int, lease: int | None = None) -> None:
    """Stand over the working process, to end what it started if it is killed or its lease ends."""
    driver.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    adopt_orphans()
    worker = _fork(partial(_work, link))
    if lease is None:
        os.waitpid(worker, 0)
    else:
        ended = os.pidfd_open(worker)
        while not has_run_out(lease) and not select.select([ended], [], [], _LOOK_EVERY_S)[0]:
            pass
    end_descendants()


def _work(link: int) -> None:
    run_job(socket.socket(fileno=link))


def _fork(live: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        live()
    except BaseException as error:
        # Without the message, which could quote the input and its secrets.
        trace = "".join(traceback.format_tb(error.__traceback__))
        print(trace, type(error).__name__, getattr(error, "strerror", ""), file=sys.stderr)
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
