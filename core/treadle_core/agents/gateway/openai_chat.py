"""OpenAI's Chat Completions API, which many other providers have too."""

from typing import ClassVar

from treadle_core.config.environment import Api
from .dialect import ApiJson, Reply, characters_in, number_at
from .openai_responses import error_in_a_stream

_LIMITS = ("max_completion_tokens", "max_tokens")


class ChatCompletions:
    api: ClassVar[Api] = "openai"
    paths: ClassVar[tuple[str, ...]] = ("/v1/chat/completions",)
    free_paths: ClassVar[tuple[str, ...]] = ()
    fewest_tokens: ClassVar[int] = 1
    most_tokens: ClassVar[int] = 128_000

    def __init__(self, body: ApiJson, path: dict[str, str]) -> None:
        self.body = body
        self.model = str(body.get("model"))
        self.wanted_tokens = max(number_at(body, name) for name in _LIMITS) or None
        self.answers = number_at(body, "n") or 1
        options = body.get("stream_options") or {}
        self._expects_usage = options.get("include_usage") or not body.get("stream")
        if not self._expects_usage:
            body["stream_options"] = options | {"include_usage": True}

    def allow(self, tokens: int) -> None:
        given = [name for name in _LIMITS if self.body.get(name)]
        self.body |= dict.fromkeys(given or _LIMITS[:1], tokens)

    def read(self, event: ApiJson, reply: Reply) -> bool:
        choices = event.get("choices") or []
        reply.model = event.get("model") or reply.model
        reply.characters += characters_in([c.get("delta") or c.get("message") for c in choices])
        if usage := event.get("usage"):
            reply.is_counted = all(choice.get("finish_reason") for choice in choices)
            reply.usage = {
                "input_tokens": number_at(usage, "prompt_tokens"),
                "cache_read_tokens": number_at(usage, "prompt_tokens_details", "cached_tokens"),
                "output_tokens": number_at(usage, "completion_tokens"),
            }
        if error := event.get("error"):
            reply.error = error_in_a_stream(error)
        # An agent that did not ask for the counts may fail on a chunk that has nothing else.
        return bool(self._expects_usage or choices or not usage)
