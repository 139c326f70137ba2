"""A Socket Mode connection that asks for a new address after each handshake that fails."""

import aiohttp
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp


async def socket_mode_handler(app: AsyncApp, token: str) -> AsyncSocketModeHandler:
    """The SDK asks for an address only when it has none, and Slack takes each once."""
    handler = AsyncSocketModeHandler(app, token)

    async def forget_the_address(*_: object) -> None:
        handler.client.wss_uri = None

    tracing = aiohttp.TraceConfig()
    tracing.on_request_start.append(forget_the_address)
    await handler.client.aiohttp_client_session.close()
    handler.client.aiohttp_client_session = aiohttp.ClientSession(trace_configs=[tracing])
    return handler
