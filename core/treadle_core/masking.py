"""Keeps secrets out of everything that people or logs are shown."""

import re
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel

MASK = "[secret]"
# Anything shorter is a placeholder such as "dummy", and masking it would garble ordinary text.
_SHORTEST_SECRET = 8
_TOKEN_SHAPES = (
    r"\bxox[abeprs]-[\w-]{10,}",
    r"\bxapp-[\w-]{10,}",
    r"\bsk-(?:ant|proj|or)-[\w-]{16,}",
    r"\bsk-[A-Za-z0-9]{32,}",
    r"\b[sr]k_live_\w{16,}",
    r"\bgh[opsur]_\w{30,}",
    r"\bgithub_pat_\w{30,}",
    r"\bglpat-[\w-]{20,}",
    r"\bnpm_[A-Za-z0-9]{36}",
    r"\bpypi-AgE[\w-]{30,}",
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"\bAIza[\w-]{35}",
    r"(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    r"(?<=hooks\.slack\.com/services/)[\w/]{20,}",
    r"(?<=://)[^\s/:@]{0,200}:[^\s/@]{1,200}(?=@)",
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=:,\\]*(?:-----END [A-Z ]*PRIVATE KEY-----)?",
)

Model = TypeVar("Model", bound=BaseModel)


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        known = {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
        longest_first = sorted(known, key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, longest_first), *_TOKEN_SHAPES]))

    def __call__(self, text: str) -> str:
        return self._secret.sub(MASK, text)

    def finds(self, text: str) -> bool:
        return self._secret.search(text) is not None

    def model(self, value: Model) -> Model:
        """A copy of `value` with every string in it masked, at any depth."""
        return value.model_copy(update={name: self._within(field) for name, field in value})

    def _within(self, value: object) -> object:
        match value:
            case str():
                return self(value)
            case tuple():
                return tuple(map(self._within, value))
            case BaseModel():
                return self.model(value)
            case _:
                return value
