"""Reads the configuration, and reads it again when its files change."""

import logging
import re
import threading
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from treadle_core.errors import Refused
from treadle_core.masking import Masker
from treadle_core.text import straighten
from .environment import (
    GITHUB_APP_KEY,
    MODEL_KEYS,
    OWN_SECRETS,
    PROVIDERS,
    read_environment,
    read_environment_leniently,
)
from .home import Home
from .schema import Config

log = logging.getLogger(__name__)

MAX_CONFIG_BYTES = 1 << 20
SECRET_NAME = re.compile(
    "KEY|TOKEN|SECRET|PASS(W|PHRASE)|(^|_)(PASS$|PASS_)|_PWD$|CREDENTIAL|AUTH", re.IGNORECASE
)
_LOGIN = re.compile(r"(?<=://)[^\s/:@]*:[^\s/]+@")
# A shorter one may be a word such as "postgres", so it is a secret only beside its user's name.
_SHORTEST_PASSWORD = 12
_COMPLAINTS = {
    "missing": "is missing",
    "tuple_type": 'needs a list, such as ["one", "two"]',
    "too_short": "may not be empty",
    "string_type": "needs text in quotes",
    "bool_parsing": "needs true or false",
    "bool_type": "needs true or false",
    "dict_type": "needs to be a [table]",
    "model_type": "needs to be a [table]",
}


@dataclass(frozen=True)
class Settings:
    home: Home
    config: Config
    env: Mapping[str, str]

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "Settings":
        home = Home.find(environ)
        try:
            return cls(home, read_config(home.config), read_environment(home.dotenv, environ))
        except UnicodeDecodeError:
            raise Refused(f"Save config.toml and .env in {home.path} as UTF-8.") from None
        except OSError as error:
            raise Refused(f"{error.filename} cannot be read: {error.strerror}.") from None

    @cached_property
    def secrets(self) -> tuple[str, ...]:
        lists = [project.env for project in self.config.projects.values()]
        lists += [agent.env for agent in self.config.agents.values()]
        lists += [server.env for server in self.config.mcp.values()]
        granted = [name for names in lists for name in names if name in self.env]
        named = (*OWN_SECRETS, *MODEL_KEYS, *filter(SECRET_NAME.search, granted))
        logins = [login[:-1] for name in granted for login in _LOGIN.findall(self.env[name])]
        passwords = (login.partition(":")[2] for login in logins)
        alone = [one for one in passwords if len(one) >= _SHORTEST_PASSWORD]
        values = [self.env[name] for name in named if name in self.env]
        headers = (line for one in PROVIDERS.values() for line in one.header_lines(self.env))
        values += [line.split()[-1].rpartition(":")[2] for line in headers if _is_a_key(line)]
        return tuple(dict.fromkeys([*values, *logins, *alone, *map(unquote, [*logins, *alone])]))

    @property
    def hidden(self) -> list[Path | str]:
        """What no grant opens."""
        held_out = (path for table in self.config.projects.values() for path in table.hidden_read)
        keys = (self.config.commits.signing_key, self.env.get(GITHUB_APP_KEY))
        key_files = [key.removesuffix(".pub") for key in keys if key and key.startswith("/")]
        return [self.home.path, *held_out, *key_files]

    @cached_property
    def mask(self) -> Masker:
        return Masker(self.secrets)


def _is_a_key(header: str) -> bool:
    return SECRET_NAME.search(header.partition(":")[0]) is not None


class LiveSettings:
    """The current settings, so that an edit needs no restart."""

    def __init__(self, environ: Mapping[str, str], *, despite_errors: bool = False) -> None:
        """`despite_errors` starts from the defaults if need be, which is enough to stop loops."""
        self._environ = dict(environ)
        self._home = Home.find(environ)
        self._stamp = self._file_stamps()
        self._problem: Refused | None = None
        try:
            self._last_good = Settings.read(environ)
        except Refused as problem:
            if not despite_errors:
                raise
            env = read_environment_leniently(self._home.dotenv, environ)
            self._last_good, self._problem = Settings(self._home, Config(), env), problem
        self._reading = threading.Lock()

    def strict(self) -> Settings:
        """Refuses while the files hold an error. For new requests."""
        settings = self.last_good()
        if self._problem:
            raise Refused(str(self._problem))
        return settings

    def last_good(self) -> Settings:
        """Tolerates an error in the files. For loops under way, and for stopping them."""
        with self._reading:
            if has_changed := (stamp := self._file_stamps()) != self._stamp:
                self._stamp = stamp
                self._read_again()
            settings, problem = self._last_good, self._problem
        # Outside the lock, because a log formatter asks for the settings to mask with.
        if has_changed and problem:
            log.error("Keeping the earlier configuration. %s", problem)
        return settings

    def _read_again(self) -> None:
        try:
            self._last_good, self._problem = Settings.read(self._environ), None
        except Refused as problem:
            self._problem = problem

    def _file_stamps(self) -> list[tuple[int, ...]]:
        return [file_stamp(self._home.config), file_stamp(self._home.dotenv)]


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes whenever the file, or the one that it links to, does. Empty if there is none."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


def read_config(path: Path) -> Config:
    if not path.exists():
        return Config()
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise Refused(f"{path} is larger than 1 MB. Is it the right file?")
    try:
        return Config.model_validate(_parse_toml(path.read_text("utf-8-sig")))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise Refused(f"{path}: {_explain(error.errors()[0])}") from None


def _parse_toml(text: str) -> dict[str, object]:
    """Curly quotes may be meant, inside a value. A fixed space in a command never is."""
    try:
        return tomllib.loads(text.replace("\u00a0", " "))
    except tomllib.TOMLDecodeError:
        return tomllib.loads(straighten(text))


def _explain(error: ErrorDetails) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str)) or "the file"
    complaint = _COMPLAINTS.get(error["type"], error["msg"].removeprefix("Value error, "))
    return f"{key} {complaint}" + ("" if complaint.endswith((".", "?")) else ".")
