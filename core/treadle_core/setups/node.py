"""Set-up for Node projects: npm, pnpm, yarn and bun, with or without a lock file."""

import os
import re
import shlex

from .files import Install, ProjectFiles, table, words_of

_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_MANAGERS = ("pnpm", "yarn", "bun", "npm")
_RUNNERS = ("jest", "vitest", "mocha", "ava", "tap", "tape", "uvu", "tsc", "tsx", "eslint", "turbo")
WORDS = frozenset([*_MANAGERS, *_RUNNERS, "node", "npx", "bunx", "prettier", "playwright", "c8"])
MANIFESTS = ("package.json", "pnpm-workspace.yaml", *_LOCKS)

_PINNED = re.compile(r"(pnpm|yarn|bun|npm)@(\d+\.\d+\.\d+)")
# The last pnpm that writes each version of its lock file, and runs on every maintained Node.
_PNPM_FOR_LOCK = {"5": "7", "6": "8", "9": "10"}
_FOR_THIS_PROJECT = "npm install --silent --global --prefix ~/.local"
# Yarn has a built-in registry of its own, and the sandbox knows of npm's.
_POINT_YARN = {
    False: 'yarn config set --silent registry "$(npm config get registry)"',
    True: 'yarn config set --home npmRegistryServer "$(npm config get registry)"',
}


def install(files: ProjectFiles) -> Install | None:
    top = _top(files)
    if top is None:
        return None
    manager, is_locked = _manager(top), any(map(top.has, _LOCKS))
    tools = [
        step
        for name in _MANAGERS
        if name == manager or name in _called(files)
        for step in _get(name, top)
    ]
    strict, lenient = _commands(manager, top)
    if top.folder != files.folder:
        up = shlex.quote(os.path.relpath(top.folder, files.folder))
        strict, lenient = f"(cd {up} && {strict})", f"(cd {up} && {lenient})"
    return Install([*tools, strict], [*(f"({step} || true)" for step in tools), lenient], is_locked)


def suggest_check(files: ProjectFiles) -> str | None:
    script = table(files.json("package.json"), "scripts").get("test")
    has_tests = isinstance(script, str) and "no test specified" not in script
    manager = _manager(_top(files) or files)
    return f"{manager}{' run' * (manager == 'bun')} test" if has_tests else None


def _top(files: ProjectFiles) -> ProjectFiles | None:
    """Where to install: here, or at the top of the workspace that this package is part of."""
    for place in files.upwards:
        is_a_workspace = place.has("pnpm-workspace.yaml") or "workspaces" in place.json(
            "package.json"
        )
        is_locked_here = place.folder == files.folder and any(map(place.has, _LOCKS))
        if (is_a_workspace or is_locked_here) and files.has("package.json"):
            return place
    return files if files.has("package.json") else None


def _manager(top: ProjectFiles) -> str:
    if pinned := _pin(top):
        return pinned[1]
    locked = [manager for name, manager in _LOCKS.items() if top.has(name)]
    named = [manager for manager in _MANAGERS if manager in top.words]
    implied = ["pnpm"] if top.has("pnpm-workspace.yaml") else []
    # Of two lock files, the one counts whose manager the check uses.
    return [*(one for one in locked if one in named), *locked, *implied, *named, "npm"][0]


def _pin(top: ProjectFiles) -> re.Match[str] | None:
    return _PINNED.match(str(top.json("package.json").get("packageManager")))


def _called(files: ProjectFiles) -> set[str]:
    script = table(files.json("package.json"), "scripts").get("test")
    return files.words | words_of(str(script))


def _get(manager: str, top: ProjectFiles) -> list[str]:
    """The project's own version of its manager, or else any, if this machine has none."""
    if manager == "npm":
        return []
    pinned = _pin(top)
    version = pinned[2] if pinned and pinned[1] == manager else None
    package, then = f"{manager}@{version or 'latest'}", ""
    if manager == "pnpm" and not version:
        lock = re.search(r"lockfileVersion: *['\"]?(\d+)", top.text("pnpm-lock.yaml"))
        package = f"pnpm@{_PNPM_FOR_LOCK.get(lock[1] if lock else '9', 'latest')}"
    if manager == "yarn":
        is_modern = _is_modern_yarn(top)
        is_bundled = "yarnPath" in top.text(".yarnrc.yml")
        package = f"yarn@{version or 1}" if not is_modern else f"@yarnpkg/cli-dist@{version or 4}"
        package, then = "yarn@1" if is_bundled else package, f" && {_POINT_YARN[is_modern]}"
    test = f'[ "$({manager} --version 2>&1)" = {version} ]' if version else f"{manager} --version"
    return [f"({test} > /dev/null 2>&1 || ({_FOR_THIS_PROJECT} {package}{then})) && hash -r"]


def _is_modern_yarn(top: ProjectFiles) -> bool:
    pinned = _pin(top)
    if pinned and pinned[1] == "yarn":
        return not pinned[2].startswith("1.")
    return "__metadata:" in top.text("yarn.lock") or top.has(".yarnrc.yml")


def _commands(manager: str, top: ProjectFiles) -> tuple[str, str]:
    is_locked = any(top.has(name) for name, owner in _LOCKS.items() if owner == manager)
    with_npm = "npm install --no-audit --no-fund"
    at_all_costs = f"{with_npm} --force || {with_npm} --force --ignore-scripts"
    match manager:
        case "npm":
            return "npm ci --no-audit --no-fund" if is_locked else with_npm, f"({at_all_costs})"
        case "pnpm":
            frozen, loose = "pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile"
            anyhow = f"{loose} --config.engine-strict=false --config.strict-dep-builds=false"
        case "yarn" if _is_modern_yarn(top):
            frozen, loose = "yarn install --immutable", "yarn install --no-immutable"
            anyhow = f"{loose} --mode=skip-build"
        case "yarn":
            frozen, loose = "yarn install --frozen-lockfile", "yarn install"
            anyhow = f"{loose} --ignore-engines"
        case _:
            frozen, loose, anyhow = "bun install --frozen-lockfile", "bun install", "bun install"
    return frozen if is_locked else loose, f"({loose} || {anyhow} || {at_all_costs})"
