"""Anthropic's Messages API."""

from functools import partial
from typing import ClassVar

from treadle_core.config.environment import Api
from .dialect import ApiJson, Reply, characters_in, number_at
from .meter import CHARACTERS_PER_TOKEN

_FEWEST_FOR_THINKING = 1024
_STATUS_OF_ERROR = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}


class Messages:
    api: ClassVar[Api] = "anthropic"
    paths: ClassVar[tuple[str, ...]] = ("/v1/messages",)
    free_paths: ClassVar[tuple[str, ...]] = ("/v1/messages/count_tokens",)
    fewest_tokens: ClassVar[int] = 1
    most_tokens: ClassVar[int] = 128_000
    answers = 1

    def __init__(self, body: ApiJson, path: dict[str, str]) -> None:
        self.body = body
        self.model = str(body.get("model"))
        self.wanted_tokens = number_at(body, "max_tokens") or None
        self._usage: ApiJson = {}

    def allow(self, tokens: int) -> None:
        self.body["max_tokens"] = tokens
        if number_at(self.body, "thinking", "budget_tokens") >= tokens:
            thinking = self.body.pop("thinking")
            if tokens > _FEWEST_FOR_THINKING:
                budget = max(_FEWEST_FOR_THINKING, tokens // 2)
                self.body["thinking"] = thinking | {"budget_tokens": budget}
            else:
                # It would ask to keep thoughts that there are none of.
                self.body.pop("context_management", None)

    def read(self, event: ApiJson, reply: Reply) -> bool:
        match event:
            case {"type": "message_start", "message": {"usage": dict(usage)} as message}:
                reply.model = message.get("model")
                self._count(usage, reply)
            case {"type": "content_block_delta", "delta": dict(delta)}:
                shown = [delta.get(key) for key in ("text", "thinking", "partial_json")]
                hidden = number_at(delta, "estimated_tokens") * CHARACTERS_PER_TOKEN
                reply.characters += characters_in(shown) + hidden
            case {"type": "message_delta" | "message", "usage": dict(usage)}:
                reply.model, reply.is_counted = event.get("model", reply.model), True
                self._count(usage, reply)
            case {"type": "error", "error": dict(error)}:
                status = _STATUS_OF_ERROR.get(str(error.get("type")), 400)
                reply.error = status, str(error.get("message"))
        return True

    def _count(self, news: ApiJson, reply: Reply) -> None:
        self._usage |= {key: value for key, value in news.items() if value is not None}
        tokens = partial(number_at, self._usage)
        written, read = tokens("cache_creation_input_tokens"), tokens("cache_read_input_tokens")
        for_an_hour = tokens("cache_creation", "ephemeral_1h_input_tokens")
        reply.surcharge_percent = 10 * (self._usage.get("inference_geo") == "us")
        reply.usage = {
            "input_tokens": tokens("input_tokens") + written + read,
            "cache_write_tokens": written,
            "cache_write_1h_tokens": min(written, for_an_hour),
            "cache_read_tokens": read,
            "output_tokens": tokens("output_tokens"),
            "web_searches": tokens("server_tool_use", "web_search_requests"),
        }
