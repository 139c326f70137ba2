"""Runs the `treadle` command in a fork of a process that has imported it, which saves a second."""

import asyncio
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        *(__name__, "pytest", "alembic.command", "treadle_bot.cli.main", "treadle_bot.cli.loops"),
        *("treadle_core.engine.runner", "treadle_core.admin.clean_up"),
    ]
)


async def run(arguments, cwd, env):
    with tempfile.TemporaryDirectory() as folder:
        streams = Path(folder, "out"), Path(folder, "err")
        process = _FORKS.Process(target=_main, args=([*map(str, arguments)], cwd, env, streams))
        await asyncio.to_thread(process.start)
        try:
            await asyncio.to_thread(process.join)
        finally:
            process.kill()
        printed = (stream.read_text() for stream in streams)
        return subprocess.CompletedProcess(arguments, process.exitcode, *printed)


def _main(arguments, cwd, env, streams):
    from treadle_bot.cli.main import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for fd, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), fd)
    sys.argv = ["treadle", *arguments]
    main()
