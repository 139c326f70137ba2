"""Finds what a sandbox must be able to read for the programs on PATH to work.

A toolchain in a home folder is opened piece by piece, because its neighbours hold credentials:
`~/.cargo/bin` lies beside `~/.cargo/credentials.toml`.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path

from uv import find_uv_bin

SYSTEM = tuple(
    Path(folder) for folder in ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc")
)
_SYSTEM_EXTRAS = ("/etc/resolv.conf", "/nix/store", "/snap")
_HOME_VARIABLES = ("JAVA_HOME", "GOROOT")
_BESIDE_PROGRAMS = ("lib", "lib64", "libexec", "include", "pyvenv.cfg")
# Signs that the whole of a folder is a toolchain: conda, a JDK, Go, Homebrew.
_WHOLE_TOOLCHAIN = ("conda-meta", "lib/modules", "pkg/tool", "Cellar")
# Version managers look under HOME, which the sandbox replaces.
_MANAGERS = {
    "RUSTUP_HOME": ".rustup",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
    "PYENV_ROOT": ".pyenv",
}


def search_path(env: Mapping[str, str]) -> list[Path]:
    """PATH without its relative entries, which would name folders that an agent can write."""
    folders = [*map(Path, env.get("PATH", os.defpath).split(os.pathsep))]
    # uv would look for the Pythons that it has installed under HOME, which the sandbox replaces.
    folders += sorted(Path(env.get("HOME", os.devnull)).glob(".local/share/uv/python/*/bin"))
    return [folder for folder in dict.fromkeys(folders) if folder.is_absolute()]


def without_programs_of(repo: str, env: Mapping[str, str]) -> dict[str, str]:
    """A checkout's own `bin` on PATH would open its `lib`. Its installed packages are no secret."""

    def is_its_own(folder: Path) -> bool:
        top = folder.parent
        is_installed = top.name == "node_modules" or any(top.glob("pyvenv.cfg"))
        is_a_toolchain = any(os.access(top / sign, os.F_OK) for sign in _WHOLE_TOOLCHAIN)
        return folder.is_relative_to(os.path.realpath(repo)) and not (
            is_installed or is_a_toolchain
        )

    folders = env.get("PATH", os.defpath).split(os.pathsep)
    kept = (name for name in folders if not is_its_own(Path(os.path.realpath(name))))
    return {**env, "PATH": os.pathsep.join(kept)}


def manager_variables(env: Mapping[str, str]) -> dict[str, str]:
    home = Path(env.get("HOME", os.devnull))
    found = {name: Path(env.get(name) or home / usual) for name, usual in _MANAGERS.items()}
    if home / ".local/bin" in search_path(env) and any(home.glob(".local/lib/python*")):
        found["PYTHONUSERBASE"] = home / ".local"
    return {name: str(folder) for name, folder in found.items() if os.path.isdir(folder)}


def for_path(env: Mapping[str, str]) -> list[Path]:
    home = Path(env.get("HOME", "/")).resolve()
    paths = [*SYSTEM, *map(Path, _SYSTEM_EXTRAS)]
    for folder in search_path(env):
        if os.access(folder, os.R_OK) and folder.is_dir():
            real = folder.resolve()
            paths += [] if home.is_relative_to(real) else [folder]
            paths += _for_folder(real, folder.stat().st_mtime_ns, home)
    paths += [Path(env[name]) for name in _HOME_VARIABLES if env.get(name, "").startswith("/")]
    managers = manager_variables(env)
    paths += [Path(managers[name]) for name in _MANAGERS if name in managers]
    around_home = {home, *home.parents} - {*SYSTEM}
    return [path for path in paths if path not in around_home]


@cache
def uv_program() -> str:
    """The one that comes with Treadle."""
    return find_uv_bin()


def for_programs(programs: Iterable[Path], env: Mapping[str, str]) -> list[Path]:
    home = Path(env.get("HOME", "/")).resolve()
    return [path for program in programs for path in _for_program(program, home)]


@lru_cache(maxsize=256)
def _for_folder(folder: Path, _changed_at: int, home: Path) -> tuple[Path, ...]:
    links = [Path(e) for e in os.scandir(folder) if e.is_symlink() and os.access(e, os.X_OK)]
    linked = (path for link in links for path in _for_program(link, home))
    return tuple(dict.fromkeys([*_with_surroundings(folder, home), *linked]))


def _for_program(program: Path, home: Path) -> Iterator[Path]:
    target = Path(os.path.realpath(program))
    if _is_system(target) or not os.path.isfile(target):
        return
    packages = [folder for folder in target.parents if folder.name == "node_modules"]
    yield from (program, *packages[-1:])
    if target.parent.name == "bin":
        yield from _with_surroundings(target.parent, home)
        # A virtual environment's Python is a link to the installation that it came from.
        for python in target.parent.glob("python3"):
            yield from (python, *_with_surroundings(Path(os.path.realpath(python)).parent, home))


def _with_surroundings(folder: Path, home: Path) -> list[Path]:
    root = folder.parent
    if _is_system(folder):
        return []
    if root == home or root.match("/home/*") or root.match("/root"):
        return [folder]
    if root.name == "node_modules" or folder.name == "shims":
        return [root]
    if folder.name not in ("bin", "sbin"):
        return [folder]
    if any(os.access(root / sign, os.F_OK) for sign in _WHOLE_TOOLCHAIN):
        return [root]
    # ~/.local/share is where applications keep their users' data.
    parts = _BESIDE_PROGRAMS + (() if root.name == ".local" else ("share",))
    return [folder, *(root / part for part in parts)]


def _is_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM)
