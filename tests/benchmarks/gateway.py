"""What the gateway adds to a streamed reply."""

import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.benchmarks.figures import Figure, ratio
from tests.harness.gateway import Client, journal_for, open_gateway
from tests.harness.world import World

_CHUNKS, _SECONDS, _REQUEST_BYTES = 200, 2, 200_000
_MODEL = "claude-sonnet-4-5"


async def streamed_reply(quick):
    """A request of 200 kB gets a reply of 600 tokens, in 200 events over two seconds.

    That is several times the pace of a real model. The figure is the median time to the last byte,
    through the gateway with its journal on disk, and straight from the provider. They take turns.
    """
    times = [], []
    with tempfile.TemporaryDirectory() as folder:
        costs = journal_for(World(Path(folder)))
        async with RawTestServer(_stream, host="127.0.0.1") as provider:
            url = f"http://127.0.0.1:{provider.port}"
            env = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": url}
            async with open_gateway(env, costs) as gateway, aiohttp.ClientSession() as http:
                for turn in range(4 if quick else 20):
                    client, began = (gateway, Client(url, "", http))[turn % 2], time.monotonic()
                    await client.ask("messages", _MODEL, size=_REQUEST_BYTES)
                    times[turn % 2].append(time.monotonic() - began)
    through, direct = map(statistics.median, times)
    measure = "A streamed reply through the gateway, beside one without"
    return [Figure(measure, ratio(through, direct), "under 1.05×", through < 1.05 * direct)]


async def _stream(request):
    await request.read()
    message = {"model": _MODEL, "usage": {"input_tokens": _REQUEST_BYTES // 4}}
    events = [
        {"type": "message_start", "message": message},
        *[{"type": "content_block_delta", "delta": {"text": "three more words"}}] * _CHUNKS,
        {"type": "message_delta", "usage": {"output_tokens": 3 * _CHUNKS}},
    ]
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    began = time.monotonic()
    for place, event in enumerate(events, 1):
        await asyncio.sleep(began + _SECONDS * place / len(events) - time.monotonic())
        await response.write(f"data: {json.dumps(event)}\n\n".encode())
    return response
