"""Prices one model reply while it streams, so that a reply cut off halfway is still charged."""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Any

from genai_prices import Usage, calc_price

from treadle_core.agents.protocol import CostAccount

# A model that the price list does not know is charged as a costly one, never as free.
STAND_IN_MODEL = "claude-opus-4-1"
_CHARACTERS_PER_TOKEN = 4
_ESTIMATE_EVERY = 2_000
_LONG_REPLY_TOKENS = 4_000


def price(model: str, usage: dict[str, Any]) -> Decimal:
    def tokens(*path: str) -> int:
        found: Any = usage
        for key in path:
            found = (found or {}).get(key)
        return int(found or 0)

    written, read = tokens("cache_creation_input_tokens"), tokens("cache_read_input_tokens")
    counts = Usage(
        input_tokens=tokens("input_tokens") + written + read,
        cache_write_tokens=written,
        cache_write_1h_tokens=min(written, tokens("cache_creation", "ephemeral_1h_input_tokens")),
        cache_read_tokens=read,
        output_tokens=tokens("output_tokens"),
        web_searches=tokens("server_tool_use", "web_search_requests"),
    )
    with suppress(LookupError):
        return calc_price(counts, model, provider_id="anthropic").total_price
    return calc_price(counts, STAND_IN_MODEL, provider_id="anthropic").total_price


def likely_price(request: bytes) -> Decimal:
    """A high estimate: with nothing cached, and a long reply."""
    model = STAND_IN_MODEL
    with suppress(ValueError, LookupError, TypeError):
        model = str(json.loads(request)["model"])
    read = len(request) // _CHARACTERS_PER_TOKEN
    return price(model, {"cache_creation_input_tokens": read, "output_tokens": _LONG_REPLY_TOKENS})


class CostMeter:
    def __init__(self, costs: CostAccount) -> None:
        self._costs = costs
        self._model = STAND_IN_MODEL
        self._usage: dict[str, Any] = {}
        self._charged = Decimal(0)
        self._unfinished_line = b""
        self._uncounted = 0
        # An error that came in mid-stream, after a status of 200.
        self.error: dict[str, Any] | None = None

    def read_whole(self, body: bytes) -> None:
        self._take({"type": "message_start", "message": json.loads(body)})

    def read_stream(self, chunk: bytes) -> None:
        *lines, self._unfinished_line = (self._unfinished_line + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                with suppress(ValueError):
                    self._take(json.loads(line.removeprefix(b"data:")))

    def estimate(self) -> None:
        """Charge for the output that has streamed since the provider last gave a count."""
        if self._uncounted:
            streamed = self._uncounted // _CHARACTERS_PER_TOKEN
            self._count({"output_tokens": self._usage.get("output_tokens", 0) + streamed})

    def _take(self, event: dict[str, Any]) -> None:
        match event:
            case {"type": "message_start", "message": {"usage": dict(usage)} as message}:
                self._model = message.get("model") or self._model
                self._count(usage)
            case {"type": "message_delta", "usage": dict(usage)}:
                self._count(usage)
            case {"type": "content_block_delta", "delta": dict(delta)}:
                parts = (delta.get(key, "") for key in ("text", "thinking", "partial_json"))
                self._uncounted += sum(map(len, parts))
                if self._uncounted >= _ESTIMATE_EVERY:
                    self.estimate()
            case {"type": "error", "error": dict(error)}:
                self.error = error

    def _count(self, usage: dict[str, Any]) -> None:
        self._usage |= {key: value for key, value in usage.items() if value is not None}
        self._uncounted = 0
        total = price(self._model, self._usage)
        self._costs.charge(total - self._charged, metered=True)
        self._charged = total
