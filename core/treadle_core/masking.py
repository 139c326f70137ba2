"""Keeps secrets out of everything that people or logs are shown."""

import re
from collections.abc import Iterable
from typing import TypeVar, cast

from pydantic import BaseModel, JsonValue

MASK = "[secret]"
# Anything shorter is a placeholder such as "dummy", and masking it would garble ordinary text.
_SHORTEST_SECRET = 8
# A word also starts after `\n` in JSON, after `%3D` in a URL, and after an underscore.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_PREFIXED = (
    r"xox[abceprs]-[\w-]{10,}",
    r"xapp-[\w-]{10,}",
    r"sk-(?:ant|proj|or)-[\w-]{16,}",
    r"sk-[A-Za-z0-9]{32,}",
    r"[sr]k_live_\w{16,}",
    r"gh[opsur]_\w{30,}",
    r"github_pat_\w{30,}",
    r"glpat-[\w-]{20,}",
    r"npm_[A-Za-z0-9]{36}",
    r"hf_[A-Za-z]{34}",
    r"pypi-AgE[\w-]{30,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"AIza[\w-]{35}",
)
_KEY_LABEL = r"[A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_KEY_TEXT = r"[\w\s+/=:,\\]*"
_TOKEN_SHAPES = (
    f"{_START}(?:{'|'.join(_PREFIXED)})",
    r"(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
    r"(?<=hooks\.slack\.com/services/)[\w/]{20,}",
    rf"-----BEGIN {_KEY_LABEL}{_KEY_TEXT}(?:-(?!-){_KEY_TEXT}){{0,8}}(?:-----END {_KEY_LABEL})?",
)
_LOGIN = r"(?<=://)[^\s/:@]{0,200}:[^\s/]{1,200}(?=@)"
# Code is full of addresses with a variable for a password, or a host that only a test can reach.
_NO_REAL_HOST = r"127\.|\[::1]|(?:[\w-]+\.)?example\.|(?:localhost|host|hostname)(?![\w-]|\.\w)"
_REAL_LOGIN = (
    r"(?<=://)(?P<user>[^\s/:@]{0,200}):(?!password@)"
    # A container's stock login, as in postgres:postgres@db.
    r"(?!(?P=user)@[\w-]+(?![\w-]|\.\w))"
    r"(?:[^\s/{}$<>*%]|%[0-9A-Fa-f]{2}){8,200}"
    rf"@(?!{_NO_REAL_HOST})(?:\w|\[[0-9A-Fa-f]*:)"
)

_SHAPES = re.compile("|".join([*_TOKEN_SHAPES, _LOGIN]))
_LIKELY_SHAPES = "|".join([*_TOKEN_SHAPES, _REAL_LOGIN])

Model = TypeVar("Model", bound=BaseModel)


def real_secrets(secrets: Iterable[str]) -> set[str]:
    return {secret for secret in map(str.strip, secrets) if len(secret) >= _SHORTEST_SECRET}


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = real_secrets(secrets)

    def __call__(self, text: str) -> str:
        """Secrets that overlap are masked as one, so that no end of either is left."""
        present = [re.compile(re.escape(secret)) for secret in self._secrets if secret in text]
        if not (present or _SHAPES.search(text)):
            return text
        spans = sorted(found.span() for one in (_SHAPES, *present) for found in one.finditer(text))
        parts, done = [], 0
        for start, end in spans:
            if start >= done:
                parts += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    def finds(self, text: str) -> bool:
        """Stricter than masking, since what it finds holds work back."""
        is_known = any(secret in text for secret in self._secrets)
        return is_known or re.search(_LIKELY_SHAPES, text) is not None

    def model(self, value: Model) -> Model:
        """A copy of `value` with every string in it masked, at any depth."""
        return value.model_copy(update={name: self._within(field) for name, field in value})

    def json(self, value: JsonValue) -> JsonValue:
        return cast(JsonValue, self._within(value))

    def _within(self, value: object) -> object:
        match value:
            case str():
                return self(value)
            case tuple():
                return tuple(map(self._within, value))
            case list():
                return list(map(self._within, value))
            case dict():
                return {key: self._within(inner) for key, inner in value.items()}
            case BaseModel():
                return self.model(value)
            case _:
                return value
