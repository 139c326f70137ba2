"""The operator's package settings, split into what a sandbox may see and what stays outside."""

import re
from typing import Literal

from pydantic import Field

from treadle_core.config.hosts import Host
from treadle_core.frozen import Frozen

RegistryKind = Literal["pypi", "npm", "cargo", "go", "maven"]
_PROGRAMS: dict[RegistryKind, str] = {
    "pypi": "uv|pip3?|tox|nox",
    "npm": "npm|npx|pnpm|yarn|bun",
    "cargo": "cargo",
    "go": "go",
    "maven": "mvnw?",
}


class Registry(Frozen):
    kind: RegistryKind
    url: str


class Credential(Frozen):
    # Requests for addresses that start so get the header.
    prefix: str
    authorization: str = ""
    # Some mirrors have theirs in the path. The prefix has `blanked(path_token)` in its place.
    path_token: str = ""


def blanked(secret: str) -> str:
    return "x" * len(secret.encode())


class PackageSettings(Frozen):
    # For the sandbox. Files go by their path in the home folder.
    files: dict[str, str] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    read: tuple[str, ...] = ()
    certificates: tuple[str, ...] = ()
    # For the proxy.
    mirrors: tuple[Registry, ...] = ()
    # The package managers that still use the registry which is built into them.
    defaults: tuple[RegistryKind, ...] = ()
    credentials: tuple[Credential, ...] = ()
    proxies: dict[str, str] = Field(default_factory=dict)
    unverified: tuple[Host, ...] = ()
    secrets: tuple[str, ...] = ()
    secret_files: tuple[str, ...] = ()
    # Why a settings file could not be read.
    problems: dict[RegistryKind, str] = Field(default_factory=dict)

    @property
    def with_path_tokens(self) -> list[Credential]:
        return [one for one in self.credentials if one.path_token]

    def revealing(self, known: Credential) -> "PackageSettings":
        """With that mirror's real address, as the sandbox needs it where a lock file has it."""
        blank = known.prefix.removesuffix("/")
        real = blank.removesuffix(blanked(known.path_token)) + known.path_token
        return self.but(
            files={name: text.replace(blank, real) for name, text in self.files.items()},
            env={name: value.replace(blank, real) for name, value in self.env.items()},
            mirrors=tuple(one.but(url=one.url.replace(blank, real)) for one in self.mirrors),
            credentials=tuple(one for one in self.credentials if one != known),
            secrets=tuple(one for one in self.secrets if one != known.path_token),
        )

    def problem_for(self, commands: str) -> str | None:
        """Going on without its settings, a package manager might use the wrong registry."""
        used = (kind for kind in self.problems if re.search(rf"\b({_PROGRAMS[kind]})\b", commands))
        return next((self.problems[kind] for kind in used), None)
