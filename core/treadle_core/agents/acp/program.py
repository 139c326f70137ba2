"""The agent's process, as a stream of JSON-RPC messages.

The library's own stream holds a line of any length, and reads on however far behind its handlers
are. This one keeps memory flat.
"""

import asyncio
import json
import os
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import IO, Any

from treadle_core.sandbox.sandboxed_runner import SandboxedRun
from treadle_core.sandbox.supervisor import Supervisor
from treadle_core.sandbox.transcript import Transcript

MAX_MESSAGE_BYTES = 16_000_000
_TOO_LONG = f"It sent a message of more than {MAX_MESSAGE_BYTES // 1_000_000} MB."
_NOT_READING = "It does not read what it is sent."

RpcMessage = dict[str, Any]


class Program:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        stdin: asyncio.WriteTransport,
        stdout: asyncio.StreamReader,
        transcript: Transcript,
    ) -> None:
        self._process = process
        self._stdin = stdin
        self._stdout = stdout
        self._transcript = transcript
        # Why Treadle stopped listening, if it did.
        self.violation: str | None = None

    async def send(self, message: RpcMessage) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(f"{json.dumps(message)}\n".encode())

    async def receive(self) -> RpcMessage | None:
        while line := await self._next_line():
            if message := _decode(line):
                return message
            self._transcript.feed(line)
        return None

    async def close(self) -> None:
        if not self._stdin.is_closing():
            self._stdin.abort()

    def exit_status(self) -> int | None:
        """Also reaps adopted orphans, which would otherwise look alive to whoever waits."""
        with suppress(ChildProcessError):
            while (exited := os.waitpid(-1, os.WNOHANG))[0]:
                if exited[0] == self._process.pid:
                    self._process.returncode = os.waitstatus_to_exitcode(exited[1])
        return self._process.returncode

    async def _next_line(self) -> bytes:
        # Lets the last message be dealt with before the next is read.
        await asyncio.sleep(0)
        if self._stdin.get_write_buffer_size() > MAX_MESSAGE_BYTES:
            self.violation = _NOT_READING
            return b""
        line = bytearray()
        while len(line) <= MAX_MESSAGE_BYTES:
            try:
                return bytes(line + await self._stdout.readuntil(b"\n"))
            except asyncio.LimitOverrunError as overrun:
                line += await self._stdout.readexactly(overrun.consumed)
            except asyncio.IncompleteReadError as end:
                return bytes(line + end.partial)
        self.violation = _TOO_LONG
        return b""


@asynccontextmanager
async def running(
    command: Sequence[str], run: SandboxedRun, supervisor: Supervisor, transcript: Transcript
) -> AsyncIterator[Program]:
    process = run.start(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    events = asyncio.get_running_loop()
    stdin, _ = await events.connect_write_pipe(asyncio.Protocol, process.stdin)
    async with _reading(process.stdout) as stdout, _reading(process.stderr) as stderr:
        printing = asyncio.create_task(_copy(stderr, transcript))
        try:
            yield Program(process, stdin, stdout, transcript)
        finally:
            supervisor.clear()
            await printing


@asynccontextmanager
async def _reading(pipe: IO[bytes] | None) -> AsyncIterator[asyncio.StreamReader]:
    reader = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipe
    )
    try:
        yield reader
    finally:
        transport.close()


async def _copy(printed: asyncio.StreamReader, transcript: Transcript) -> None:
    while chunk := await printed.read(1 << 16):
        transcript.feed(chunk)


def _decode(line: bytes) -> RpcMessage | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and "jsonrpc" in message else None
