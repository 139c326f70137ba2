"""Google's Gemini API."""

from functools import partial
from typing import ClassVar

from treadle_core.config.environment import Api
from .dialect import ApiJson, Reply, characters_in, number_at

_MODEL = r"/{version:v1(?:alpha|beta)?}/models/{model:\w[\w.@-]*(?:/\w[\w.@-]*)?}"


class GenerateContent:
    api: ClassVar[Api] = "gemini"
    paths: ClassVar[tuple[str, ...]] = (_MODEL + ":{how:generateContent|streamGenerateContent}",)
    free_paths: ClassVar[tuple[str, ...]] = (_MODEL + ":countTokens",)
    fewest_tokens: ClassVar[int] = 1
    most_tokens: ClassVar[int] = 65_536

    def __init__(self, body: ApiJson, path: dict[str, str]) -> None:
        self.body = body
        self.model = path["model"]
        # The API takes each name in two spellings.
        self._config = body.pop("generation_config", None) or body.get("generationConfig") or {}
        body["generationConfig"] = self._config
        self.wanted_tokens = self._setting("maxOutputTokens", "max_output_tokens") or None
        self.answers = self._setting("candidateCount", "candidate_count") or 1

    def allow(self, tokens: int) -> None:
        self._config.pop("max_output_tokens", None)
        self._config["maxOutputTokens"] = tokens

    def read(self, event: ApiJson, reply: Reply) -> bool:
        candidates = event.get("candidates") or []
        reply.model = event.get("modelVersion") or reply.model
        for candidate in candidates:
            for part in (candidate.get("content") or {}).get("parts") or []:
                reply.characters += characters_in([part.get("text"), part.get("functionCall")])
        tokens = partial(number_at, event, "usageMetadata")
        if tokens("promptTokenCount"):
            reply.is_counted = all(candidate.get("finishReason") for candidate in candidates)
            reply.usage = {
                "input_tokens": tokens("promptTokenCount") + tokens("toolUsePromptTokenCount"),
                "cache_read_tokens": tokens("cachedContentTokenCount"),
                "output_tokens": tokens("candidatesTokenCount") + tokens("thoughtsTokenCount"),
            }
        if error := event.get("error"):
            reply.error = number_at(error, "code") or 400, str(error.get("message"))
        return True

    def _setting(self, *names: str) -> int:
        return max(number_at(self._config, name) for name in names)
