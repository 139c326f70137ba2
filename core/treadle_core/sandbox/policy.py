"""What every program of one loop may see: paths, variables and hosts, all by allow-list."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from treadle_core.config.schema import Limits, ProjectConfig
from treadle_core.errors import Refused
from treadle_core.frozen import Frozen
from treadle_core.sandbox_level import SandboxLevel
from . import toolchains
from .backends import BACKENDS
from .backends.landlock import ABI_WITH_SOCKET_RULES, landlock_abi
from .backends.protocol import Grants
from .limits import Allowance
from .paths import PathName, around, lies_in, links_to, private_in, sockets_in
from .registries.certificates import FILE_VARIABLES
from .registries.model import PackageSettings
from .registries.settings import package_settings
from .shell import SHELL

_CERTIFICATES = (*FILE_VARIABLES, "SSL_CERT_DIR")
_HARMLESS = re.compile(
    "LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|USER|LOGNAME|JAVA_HOME|GOROOT|PYENV_VERSION"
)
_PROXY = re.compile("(https?|no)_proxy", re.IGNORECASE)
_FIXED = {
    "CI": "true",
    "SHELL": SHELL,
    # Python trusts a cached file whose source has the same size and second, as quick edits do.
    "PYTHONDONTWRITEBYTECODE": "1",
    # Like pip, uv is to trust what this machine trusts. Its cache is on another mount.
    "UV_SYSTEM_CERTS": "1",
    "UV_LINK_MODE": "copy",
}
# A wide grant must not cover the sandbox's own. Naming a path inside one opens the rest of it.
_ITS_OWN = ("/proc", "/dev/pts", "/dev/shm/.own", "/tmp/.own", "/run/.own")
_RUNTIME_FOLDER = "/run"
_CONTAINER_SOCKETS = ("docker.sock", "podman/podman.sock", "containerd/containerd.sock")
_TURN_OFF = (
    "If Treadle already runs in a container or virtual machine that holds nothing else of value, "
    "put `sandbox = false` at the top of config.toml."
)


class Policy(Frozen):
    level: SandboxLevel
    grants: Grants
    env: dict[str, str]
    # As much of `env` as finds this machine's own programs.
    toolchain_env: dict[str, str]
    hosts: tuple[str, ...]
    services: tuple[str, ...]
    allowance: Allowance
    packages: PackageSettings


def policy_for(
    project: ProjectConfig | None,
    env: Mapping[str, str],
    limits: Limits,
    *,
    hidden: Sequence[PathName],
    level: SandboxLevel,
) -> Policy:
    """No grant opens what is `hidden`, such as Treadle's home."""
    project, packages = project or ProjectConfig(repo=os.devnull), package_settings(env)
    is_a_machine = BACKENDS[level].is_a_machine
    toolchain_env = {
        **toolchains.manager_variables(env),
        "PATH": os.pathsep.join(map(str, toolchains.search_path(env))),
    }
    return Policy(
        level=level,
        grants=_grants(project, env, packages, hidden, can_mask=is_a_machine),
        env={
            "LANG": "C.UTF-8",
            **{name: env[name] for name in env if _may_pass(name, env[name], not is_a_machine)},
            **_FIXED,
            **packages.env,
            **{name: env[name] for name in project.env if name in env},
            **toolchain_env,
        },
        toolchain_env=toolchain_env,
        hosts=project.hosts,
        services=project.services,
        allowance=Allowance(memory=limits.memory, disk=limits.disk, processes=limits.processes),
        packages=packages,
    )


def require_sandbox(
    level: SandboxLevel, project: ProjectConfig | None, env: Mapping[str, str]
) -> None:
    if why := BACKENDS[level].why_unavailable():
        raise Refused(f"{why} {_TURN_OFF}" if level == "files" else why)
    is_leaky = level == "files" and landlock_abi() < ABI_WITH_SOCKET_RULES
    if is_leaky and (socket := _open_container_socket(project, env)):
        raise Refused(
            f"This kernel's Landlock cannot keep an agent away from {socket}, which is a way out "
            "of the sandbox. Run Treadle as a user who may not use it, or list it in the "
            f"project's `sockets` to accept that. {_TURN_OFF}"
        )


def _grants(
    project: ProjectConfig,
    env: Mapping[str, str],
    packages: PackageSettings,
    hidden: Sequence[PathName],
    *,
    can_mask: bool,
) -> Grants:
    certificates = [env[name] for name in _CERTIFICATES if name in env]
    wanted = [*toolchains.for_path(env), toolchains.uv_program(), *certificates, *packages.read]
    wanted += packages.certificates
    # Inside a folder that it may write, an agent could point such a path anywhere.
    read, write, sockets = (
        [path for path in map(str, paths) if not lies_in(os.path.dirname(path), project.write)]
        for paths in ((*wanted, *project.read), project.write, project.sockets)
    )
    granted = around((), [*project.read, *project.write, *certificates])
    secret = [path for path in around((), packages.secret_files) if path not in granted]
    # A grant opens what lies in it, unless it is so wide that /etc comes with it.
    narrow = [path for path in granted if not lies_in("/etc", [path])]
    private = [
        path
        for path in private_in("/etc")
        if not lies_in(path, narrow) and not any(lies_in(one, [path]) for one in narrow)
    ]
    # Landlock cannot refuse a socket below a folder that the sandbox has for its own.
    below = [path for path in around((), project.read) if lies_in(path, ("/tmp", _RUNTIME_FOLDER))]
    spared = around((), [*project.sockets, *project.write, *hidden])
    private += [path for path in sockets_in(below) if not lies_in(path, spared)]
    return Grants(
        read=around([*hidden, *(_ITS_OWN if can_mask else secret)], read),
        write=around([*hidden, *(_ITS_OWN[:1] if can_mask else ())], write),
        sockets=around(hidden, sockets),
        links=links_to([*read, *write, *sockets]),
        masked=(*secret, *private) if can_mask else (),
    )


def _may_pass(name: str, value: str, is_network_open: bool) -> bool:
    if _PROXY.fullmatch(name):
        return is_network_open and "@" not in value
    return name in _CERTIFICATES or bool(_HARMLESS.fullmatch(name))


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
