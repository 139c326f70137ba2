"""What every program of one loop may see: paths and variables, both by allow-list."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from treadle_core.config.schema import ProjectConfig
from treadle_core.frozen import Frozen
from treadle_core.refusal import Refused
from treadle_core.sandbox import toolchains
from treadle_core.sandbox.landlock import ABI_WITH_SOCKET_RULES, landlock_abi

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm")
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "PIP_CERT"),
)
_HARMLESS = re.compile(
    "LANG|LANGUAGE|LC_[A-Z]+|TZ|USER|LOGNAME|JAVA_HOME|GOROOT|PYENV_VERSION|(?i:(https?|no)_proxy)"
)
_FIXED = {
    "CI": "true",
    "NO_COLOR": "1",
    "TERM": "dumb",
    # Python trusts a cached file whose source has the same size and second, as quick edits do.
    "PYTHONDONTWRITEBYTECODE": "1",
}
_RUNTIME_FOLDER = "/run"
_CONTAINER_SOCKETS = ("docker.sock", "podman/podman.sock", "containerd/containerd.sock")
_TURN_OFF = (
    "If Treadle already runs in a container or virtual machine that holds nothing else of value, "
    "put `sandbox = false` at the top of config.toml."
)


class Policy(Frozen):
    enforced: bool
    read: tuple[str, ...]
    write: tuple[str, ...]
    sockets: tuple[str, ...]
    env: dict[str, str]


def policy_for(
    project: ProjectConfig | None, env: Mapping[str, str], *, hidden: Path, enforced: bool
) -> Policy:
    """`hidden` is Treadle's home, which no grant may open."""
    project = project or ProjectConfig(repo=os.devnull)
    certificates = [env[name] for name in _CERTIFICATES if name in env]
    return Policy(
        enforced=enforced,
        read=around(hidden, [*toolchains.for_path(env), *certificates, *project.read]),
        write=around(hidden, [*_DEVICES, *project.write]),
        sockets=around(hidden, project.sockets),
        env={
            **{name: value for name, value in env.items() if _may_pass(name, value)},
            **toolchains.manager_variables(env),
            **_FIXED,
            **{name: env[name] for name in project.env if name in env},
            "PATH": os.pathsep.join(map(str, toolchains.search_path(env))),
        },
    )


def without(hidden: Iterable[Path | str], grants: tuple[str, ...]) -> tuple[str, ...]:
    for path in hidden:
        grants = around(Path(path).resolve(), grants)
    return grants


def around(hidden: Path, paths: Iterable[Path | str]) -> tuple[str, ...]:
    """Landlock cannot hide part of a grant, so a folder that holds `hidden` is split up."""
    real = dict.fromkeys(Path(os.path.realpath(path)) for path in paths if os.path.exists(path))  # noqa: PTH110
    return tuple(str(part) for path in real for part in _without(hidden, path))


def require_sandbox(project: ProjectConfig | None, env: Mapping[str, str]) -> None:
    abi = landlock_abi()
    if not abi:
        raise Refused(
            "This kernel has no Landlock (Linux 5.13 or later), so Treadle cannot keep an agent "
            f"inside its workspace and will not start a loop. {_TURN_OFF}"
        )
    if abi < ABI_WITH_SOCKET_RULES and (socket := _open_container_socket(project, env)):
        raise Refused(
            f"This kernel's Landlock cannot keep an agent away from {socket}, which is a way out "
            "of the sandbox. Run Treadle as a user who may not use it, or list it in the "
            f"project's `sockets` to accept that. {_TURN_OFF}"
        )


def _may_pass(name: str, value: str) -> bool:
    has_a_password = "@" in value and name.lower().endswith("proxy")
    return name in _CERTIFICATES or (bool(_HARMLESS.fullmatch(name)) and not has_a_password)


def _without(hidden: Path, path: Path) -> Iterator[Path]:
    if path.is_relative_to(hidden):
        return
    if not hidden.is_relative_to(path):
        yield path
        return
    for child in path.iterdir() if os.access(path, os.R_OK) else ():
        if not child.is_symlink():
            yield from _without(hidden, child)


def _open_container_socket(project: ProjectConfig | None, env: Mapping[str, str]) -> Path | None:
    accepted = [Path(path).resolve() for path in project.sockets] if project else []
    folders = (_RUNTIME_FOLDER, env.get("XDG_RUNTIME_DIR", _RUNTIME_FOLDER))
    hosts = (env.get(name, "") for name in ("DOCKER_HOST", "CONTAINER_HOST"))
    usual = [Path(folder, name) for folder in folders for name in _CONTAINER_SOCKETS]
    chosen = [Path(host.removeprefix("unix://")) for host in hosts if host.startswith("unix://")]
    for socket in (*usual, *chosen):
        if os.access(socket, os.W_OK) and not any(map(socket.resolve().is_relative_to, accepted)):
            return socket
    return None
