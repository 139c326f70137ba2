"""Which set-up command a checkout needs."""

import re
from pathlib import Path

from treadle_core.workspace.residue import stamp

_VENV = "python3 -m venv --system-site-packages .venv"
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")
_PYTHON = {
    "uv.lock": "uv sync --frozen",
    "poetry.lock": "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install",
    "pdm.lock": "pdm sync",
    "Pipfile.lock": "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev",
}
_NODE = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
}
# These imply no command, but one that was given runs again when they change.
_OTHER_LOCKS = ("Cargo.lock", "go.sum", "Gemfile.lock", "composer.lock", "npm-shrinkwrap.json")


def setup_command(given: str | None, folder: Path) -> str:
    """The given command, or else what the lock files imply. Empty if there is nothing to do."""
    command = _implied(folder) if given is None else given
    # The Python on PATH cannot be written to from inside the sandbox.
    needs_a_venv = re.search(r"\bpip3? install", command) and not re.search("venv|--user", command)
    return f"{_VENV} && hash -r && {command}" if needs_a_venv else command


def lock_stamps(folder: Path) -> dict[str, list[int]]:
    names = (*_PYTHON, *_REQUIREMENTS, *_NODE, *_OTHER_LOCKS)
    return {name: stamp(folder / name) for name in names}


def _implied(folder: Path) -> str:
    present = [name for name, found in lock_stamps(folder).items() if found]
    lists = [f"-r {name}" for name in _REQUIREMENTS if name in present]
    pip = f"python3 -m pip install --quiet {' '.join(lists)}" if lists else None
    python = next((_PYTHON[name] for name in _PYTHON if name in present), pip)
    node = next((_NODE[name] for name in _NODE if name in present), None)
    return " && ".join(filter(None, (python, node)))
