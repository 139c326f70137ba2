"""OpenAI's Responses API."""

from typing import ClassVar

from treadle_core.config.environment import Api
from .dialect import ApiJson, Reply, number_at

_STATUS_OF_ERROR = {"rate_limit_exceeded": 429, "insufficient_quota": 402, "server_error": 500}


class Responses:
    api: ClassVar[Api] = "openai"
    paths: ClassVar[tuple[str, ...]] = ("/v1/responses",)
    free_paths: ClassVar[tuple[str, ...]] = ("/v1/models", "/v1/responses/input_tokens")
    fewest_tokens: ClassVar[int] = 16
    most_tokens: ClassVar[int] = 128_000
    answers = 1

    def __init__(self, body: ApiJson, path: dict[str, str]) -> None:
        # A reply that is made in the background would never pass the gateway.
        body.pop("background", None)
        self.body = body
        self.model = str(body.get("model"))
        self.wanted_tokens = number_at(body, "max_output_tokens") or None

    def allow(self, tokens: int) -> None:
        self.body["max_output_tokens"] = tokens

    def read(self, event: ApiJson, reply: Reply) -> bool:
        response = event.get("response") or event
        reply.model = response.get("model") or reply.model
        if isinstance(delta := event.get("delta"), str):
            reply.characters += len(delta)
        if usage := response.get("usage"):
            reply.is_counted = True
            reply.usage = {
                "input_tokens": number_at(usage, "input_tokens"),
                "cache_read_tokens": number_at(usage, "input_tokens_details", "cached_tokens"),
                "output_tokens": number_at(usage, "output_tokens"),
            }
        if error := response.get("error") or (event.get("type") == "error" and event):
            reply.error = error_in_a_stream(error)
        return True


def error_in_a_stream(error: ApiJson) -> tuple[int, str]:
    code = error.get("code") or error.get("type")
    status = code if isinstance(code, int) else _STATUS_OF_ERROR.get(str(code), 400)
    return status, str(error.get("message"))
