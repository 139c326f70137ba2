"""Works out which hosts an agent with a key of its own must reach."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from treadle_core.config.hosts import EVERY_PUBLIC_HOST, Host
from treadle_core.config.settings import SECRET_NAME

_GOOGLE = ("generativelanguage.googleapis.com", "aiplatform.googleapis.com")
# By the first word of a key's name.
_USUAL_HOSTS = {
    "ANTHROPIC": ("api.anthropic.com",),
    "OPENAI": ("api.openai.com",),
    "OPENROUTER": ("openrouter.ai",),
    "GEMINI": _GOOGLE,
    "GOOGLE": _GOOGLE,
}
_ADDRESS = re.compile(r"""https?://[^\s"'\\,<>]+""")
_HOST_VARIABLE = re.compile(r"(?i)\w+_host")
# In a block of settings, an address may as well be that of a schema or a manual.
_FOR_THE_MODEL = re.compile(r"""(?i)(?:url|api[-_]?base|endpoint)["']?\s*[:= ]\s*["']?https?://""")


def hosts_of_provider(command: Sequence[str], env: Mapping[str, str]) -> tuple[str, ...]:
    """The addresses in its settings, and the usual host for each key that has none.

    If nothing gives a hint of its provider, a key could be for any public host.
    """
    texts = {"": " ".join(command), **env}
    named = {name: [*map(str, _named_in(name, text))] for name, text in texts.items()}
    keys = {_first_word(name) for name in env if SECRET_NAME.search(name)}
    with_address = {_first_word(name) for name, hosts in named.items() if hosts}
    usual = [
        f"{host}:443" for key in sorted(keys - with_address) for host in _USUAL_HOSTS.get(key, ())
    ]
    found = tuple(dict.fromkeys([*(host for hosts in named.values() for host in hosts), *usual]))
    return found or ((EVERY_PUBLIC_HOST,) if keys else ())


def _named_in(name: str, text: str) -> Iterator[Host]:
    """An address counts if it is the whole value, or is labelled as the one to call."""
    labels = _FOR_THE_MODEL.finditer(text)
    starts = [0, *(label.start() + label[0].lower().rindex("http") for label in labels)]
    for address in filter(None, (_ADDRESS.match(text, start) for start in starts)):
        with suppress(ValueError):
            yield Host.parse(address[0])
    if _HOST_VARIABLE.fullmatch(name) and "://" not in text:
        with suppress(ValueError):
            yield Host.parse(text)


def _first_word(name: str) -> str:
    return name.upper().partition("_")[0]
