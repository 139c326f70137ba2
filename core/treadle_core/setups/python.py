"""Set-up for Python: the project, what its tests need, and the tools that the check names."""

import re
import shlex
from collections.abc import Iterable

from .files import Install, ProjectFiles, table
from .python_needs import Needs, needs_of, pytest_plugins, requirement_files

__all__ = ["MANIFESTS", "WORDS", "install", "may_compile", "requirement_files", "suggest_check"]

# These import the project, and so must lie in its environment. Each with its package.
_RUNNERS = {
    **{name: name for name in ("pytest", "coverage", "nose2", "behave", "green", "ward")},
    **{name: name for name in ("mypy", "pylint", "stestr")},
    "py.test": "pytest",
}
# These serve from anywhere on PATH.
_TOOLS = ("tox", "nox", "ruff", "flake8", "black", "isort", "pyright", "bandit", "pre-commit")
_MANAGERS = ("poetry", "pdm", "pipenv", "hatch")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
_PYTHONS = ("python", "python3", *(f"python3.{minor}" for minor in range(8, 20)))
WORDS = frozenset([*_RUNNERS, *_TOOLS, *_MANAGERS, *_PYTHONS, "uv", "manage.py"])
MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "Pipfile",
    "requirements.txt",
    *_LOCKS,
)

_COMPILES = re.compile(r"(?i)maturin|meson|scikit.build|cython|ext.modules|build\.py|pybind")
_IN_A_VENV = re.compile(r"(?:\./)?(venv|env|\.env|\.?virtualenv)/bin/")
_VENV = "uv venv --quiet --allow-existing .venv"
# For a project that asks for a version of Python which cannot be had.
_USUAL_PYTHON = """--python "$(cd / && python3 -c 'import sys; print(sys.executable)')\""""
_INSTALL = "uv pip install --quiet --python .venv"
# For the agent, and for tests that call it. A mirror need not have it.
_ADD_PIP = f"({_INSTALL} pip 2> /dev/null || true)"
# What `python -m venv` puts there, on which older projects rely without saying so.
_SEED = f"""({_INSTALL} pip 'setuptools<81; python_version<"3.12"' 2> /dev/null || true)"""
_IN_THE_PROJECT = "POETRY_VIRTUALENVS_IN_PROJECT=true PIPENV_VENV_IN_PROJECT=1"


def install(files: ProjectFiles) -> Install | None:
    tools = {*files.words & {*_RUNNERS, *_TOOLS}}
    needs = needs_of(files, {_RUNNERS.get(tool, tool) for tool in tools})
    managers = [_manager(name) for name in _MANAGERS if name in files.words]
    synced = _from_lock(files, needs)
    if not (synced or needs.is_package or needs.main or needs.tests or needs.optional):
        return _tools_alone(files, tools, managers)
    then = [*_other_names(files), "hash -r", *_missing_tools(files, tools)]
    arguments = _joined([*_project(needs), *needs.main, *needs.tests, *needs.optional])
    strict = [*synced, _ADD_PIP] if synced else [_VENV, _SEED, f"{_INSTALL} {arguments}"]
    is_locked = any(map(files.has, (*_LOCKS, "requirements.txt")))
    return Install(
        [*managers, *strict, *then], [*managers, *_piece_by_piece(needs), *then], is_locked
    )


def suggest_check(files: ProjectFiles) -> str | None:
    settings = "".join(map(files.text, (*MANIFESTS[:5], *requirement_files(files))))
    if files.has("manage.py") and "pytest" not in settings:
        return "python manage.py test"
    patterns = (
        "test*.py",
        "test*/test*.py",
        "test*/*/test*.py",
        "*/test*/test*.py",
        "test*/*_test.py",
    )
    return "pytest -q" if "pytest" in settings or any(map(files.glob, patterns)) else None


def _other_names(files: ProjectFiles) -> list[str]:
    """For a check that calls its programs by path, in an environment that is named otherwise."""
    named = {found[1] for word in files.words if (found := _IN_A_VENV.match(word))}
    return [f"([ -e {name} ] || ln -s .venv {name})" for name in sorted(named)]


def may_compile(files: ProjectFiles) -> bool:
    return files.has("setup.py") or bool(_COMPILES.search(files.text("pyproject.toml")))


def _from_lock(files: ProjectFiles, needs: Needs) -> list[str]:
    """The commands of the project's own package manager, if it has one."""
    pyproject = files.toml("pyproject.toml")
    extras = [*needs.extras, *needs.optional_extras]
    if (top := _top_for_uv(files)) is not None:
        frozen = " --frozen" * top.has("uv.lock")
        everything = " --all-packages" if table(pyproject, "tool", "uv", "workspace") else ""
        groups = [name for name in needs.groups if name in table(pyproject, "dependency-groups")]
        chosen = _each("--extra", extras) + _each("--group", groups)
        if may_compile(files) and (name := table(pyproject, "project").get("name")):
            chosen += f" --reinstall-package={shlex.quote(str(name))}"
        return [f'UV_PROJECT_ENVIRONMENT="$PWD/.venv" uv sync{frozen}{everything}{chosen}']
    if files.has("poetry.lock") or (
        table(pyproject, "tool", "poetry") and "project" not in pyproject
    ):
        groups = [
            name for name in needs.groups if name in table(pyproject, "tool", "poetry", "group")
        ]
        chosen = _each("--extras", extras) + _each("--with", groups)
        return [_manager("poetry"), f"{_IN_THE_PROJECT} poetry install --no-interaction{chosen}"]
    if files.has("pdm.lock"):
        return [_manager("pdm"), _VENV, "pdm sync"]
    if files.has("Pipfile"):
        verb = "sync" if files.has("Pipfile.lock") else "install"
        return [_manager("pipenv"), f"{_IN_THE_PROJECT} pipenv {verb} --dev"]
    return []


def _top_for_uv(files: ProjectFiles) -> ProjectFiles | None:
    """Where its uv.lock belongs: here if it has one, or at the top of its workspace."""
    if files.has("uv.lock"):
        return files
    places = files.upwards if files.has("pyproject.toml") else []
    return next(
        (x for x in places if table(x.toml("pyproject.toml"), "tool", "uv", "workspace")), None
    )


def _project(needs: Needs) -> list[tuple[str, ...]]:
    extras = ",".join([*needs.extras, *needs.optional_extras])
    return [("-e", f".[{extras}]" if extras else ".")] if needs.is_package else []


def _piece_by_piece(needs: Needs) -> list[str]:
    """pip takes some packages that uv refuses, and an application often cannot be installed."""

    def required(*alternatives: tuple[str, ...]) -> str:
        installers = (_INSTALL, ".venv/bin/python -m pip install --quiet")
        tries = (f"{one} {_joined([given])}" for given in alternatives for one in installers)
        return f"({' || '.join(tries)})"

    def optional(given: tuple[str, ...]) -> str:
        return f"({_INSTALL} {_joined([given])} || true)"

    steps = [f"({_VENV} || {_VENV} --no-project {_USUAL_PYTHON})", _SEED]
    if needs.is_package:
        steps.append(required(("-e", "."), (".",), *([("-r", "pyproject.toml")] * needs.is_static)))
    steps += map(required, needs.main)
    extras = [("-e", f".[{extra}]") for extra in (*needs.extras, *needs.optional_extras)]
    steps += map(optional, [*extras, *needs.of_extras, *needs.tests, *needs.optional])
    return steps


def _tools_alone(files: ProjectFiles, tools: set[str], managers: list[str]) -> Install | None:
    """With nothing to install, this machine's own tools serve as they do by hand."""
    venv = f"{_VENV} --system-site-packages"
    steps = [
        f"({_has(tool, files)} || ({venv} && {_INSTALL} {_RUNNERS.get(tool, tool)}))"
        for tool in sorted(tools)
    ]
    if _plugins(files, tools):
        steps = [venv, "hash -r", *_missing_tools(files, tools)]
    return Install([*managers, *steps], [*managers, *steps]) if managers or steps else None


def _missing_tools(files: ProjectFiles, tools: set[str]) -> list[str]:
    steps = [
        f"(test -x .venv/bin/{tool} || {_INSTALL} {_RUNNERS[tool]})"
        if tool in _RUNNERS
        else f"({_has(tool, files)} || {_INSTALL} {tool})"
        for tool in sorted(tools)
    ]
    plugins = _plugins(files, tools)
    return [*steps, *([f"{_INSTALL} {' '.join(plugins)}"] if plugins else [])]


def _plugins(files: ProjectFiles, tools: set[str]) -> list[str]:
    return pytest_plugins(files) if tools & {"pytest", "py.test"} else []


def _has(tool: str, files: ProjectFiles) -> str:
    if re.search(rf"-m +{re.escape(tool)}\b", "\n".join(files.commands)):
        found = f"import importlib.util as i; exit(not i.find_spec({tool!r}))"
        return f'python3 -c "{found}"'
    return f"command -v {tool} > /dev/null"


def _manager(name: str) -> str:
    return f"({name} --version > /dev/null 2>&1 || uv tool install --quiet {name}) && hash -r"


def _each(option: str, values: Iterable[str]) -> str:
    return "".join(f" {option} {shlex.quote(value)}" for value in values)


def _joined(arguments: Iterable[tuple[str, ...]]) -> str:
    return " ".join(map(shlex.join, dict.fromkeys(arguments)))
