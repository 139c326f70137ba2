"""The kinds of value that keys of `config.toml` take, and what is said of a wrong one."""

import os
import re
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from treadle_core.text import straighten
from treadle_core.units import parse_count, parse_duration, parse_size, parse_usd
from .hosts import Host

_GIT_URL = re.compile(r"[a-z][a-z0-9+]*://|[\w.-]+@[\w.-]+:|[\w-]+(\.[\w-]+)+:")
GITHUB_REPOSITORY = re.compile(r"[\w-]+/(?!\.+$)[\w.-]+", re.ASCII)


def is_git_url(text: str) -> bool:
    return _GIT_URL.match(text) is not None


def read_by(parse: Callable[[str], object]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(str(value).strip()))


def _full_path(text: str) -> str:
    path = Path(os.path.expanduser(text))  # noqa: PTH111 - this one does not raise for ~nobody
    if not path.is_absolute():
        raise ValueError(f"needs a full path, which “{text}” is not")
    return str(path)


def _inner_path(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"needs a path inside the repository, which “{text}” is not")
    return str(path)


def not_the_checkout(path: str) -> str:
    if path == "." or ".git" in PurePosixPath(path).parts:
        raise ValueError(f"needs single files or folders, and cannot take “{path}”")
    return path


def github_repository(text: str) -> str:
    if not GITHUB_REPOSITORY.fullmatch(text):
        raise ValueError(f"needs a repository as owner/name, which “{text}” is not")
    return text


def web_address(text: str) -> str:
    if not re.match(r"https?://[^\s/]", text := text.strip()):
        raise ValueError("needs an address that starts with https:// or http://")
    return text


def _email(text: str) -> str:
    if not re.fullmatch(r"[^\s<>@]+@[^\s<>@]+", text := text.strip().strip("<>")):
        raise ValueError(f"needs an address such as dev@example.com, which “{text}” is not")
    return text


def persons_name(text: str) -> str:
    if not re.search(r"\w", text) or re.search(r"[<>\n\0]", text):
        raise ValueError("needs a name alone, with no address in it")
    return text.strip()


def key_id_or_path(text: str) -> str:
    return _full_path(text) if "/" in text else text.strip()


def _price(text: str) -> Decimal:
    if not re.fullmatch(r"\$?\d{1,6}(\.\d+)?", text):
        raise ValueError("needs US dollars for a million tokens, such as 3 or 0.25")
    return Decimal(text.lstrip("$"))


def slack_id(first_letters: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(f"[{first_letters}][A-Z0-9_]+", text.strip().upper()):
            raise ValueError(f"needs Slack ids such as {example}, and “{text}” is not one")
        return text.strip().upper()

    return AfterValidator(check)


def none_of(secrets: tuple[str, ...]) -> AfterValidator:
    def check(name: str) -> str:
        if "=" in name:
            raise ValueError("takes only names. Put the value in the .env file of Treadle's home")
        if name in secrets:
            raise ValueError(f"may not list {name}, which is Treadle's own credential")
        return name

    return AfterValidator(check)


Count = Annotated[int, read_by(parse_count)]
Dollars = Annotated[Decimal, read_by(parse_usd)]
PriceInDollars = Annotated[Decimal, read_by(_price)]
Duration = Annotated[timedelta, read_by(parse_duration)]
Size = Annotated[int, read_by(parse_size)]
HostName = Annotated[str, AfterValidator(lambda text: str(Host.parse(straighten(text))))]
Email = Annotated[str, AfterValidator(_email)]
FullPath = Annotated[str, AfterValidator(_full_path)]
InnerPath = Annotated[str, AfterValidator(_inner_path)]
Repo = Annotated[str, AfterValidator(lambda text: text if is_git_url(text) else _full_path(text))]
