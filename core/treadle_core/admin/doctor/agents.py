"""Checks that each agent's program is there, in a version that Treadle was tested with."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from treadle_core.admin.dry_run import GOAL
from treadle_core.config.hosts import EVERY_PUBLIC_HOST
from treadle_core.config.settings import SECRET_NAME, Settings
from treadle_core.config.values import is_git_url
from treadle_core.engine.build_agent import agent_for
from treadle_core.errors import Refused
from treadle_core.loop.spec import Spec
from .diagnosis import Diagnosis, failed, ok, skipped, warning
from .live_agent import try_out

# major.minor, by the program's file name. No other program is ever run with `--version`:
# one that does not know the option might take it for a prompt, and spend.
TESTED_VERSIONS = {"claude": "2.1", "codex": "0.177", "gemini": "0.72", "opencode": "1.19"}
_LIMIT_S = 60
_OFFLINE = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
}


def examine_agent(
    name: str, settings: Settings, *, is_needed: bool, is_live: bool
) -> Iterator[Diagnosis]:
    check, table = f"agent {name}", settings.config.agents.get(name)
    is_bundled = name.lower() == "claude" and not (table and (table.acp or table.command))
    if is_bundled:
        yield _bundled_version(check, settings)
    try:
        agent = agent_for(Spec(goal=GOAL, agent=name), settings)
    except Refused as refusal:
        if is_needed or table:
            raise
        if is_bundled or shutil.which(name, path=settings.env.get("PATH")):
            yield skipped(check, f"It is nobody's default. {refusal}")
        return
    if not is_bundled:
        yield _program(name, Path(agent.command[0]), settings)
    if is_live:
        yield from try_out(name, agent, settings)
    elif keys := ", ".join(account.variable for account in agent.accounts):
        yield ok(check, f"{keys} is set (not tried with the provider: use --live)")
    if not agent.accounts and any(map(SECRET_NAME.search, agent.env)):
        detail = "It holds its real key, and Treadle cannot cut it off at a limit."
        fix = "Use an API key." if is_bundled else f'Give agents.{name} an `api`, such as "openai".'
        yield warning(check, detail, fix)
        if EVERY_PUBLIC_HOST in agent.hosts and table and table.hosts is None:
            detail = (
                "Its key does not say which provider it is for, so it may reach any public host."
            )
            yield warning(check, detail, f"List its provider's hosts in agents.{name}.hosts.")
    if table and (unset := [variable for variable in table.env if variable not in settings.env]):
        detail = f"agents.{name}.env lists what is not set: {', '.join(unset)}."
        yield warning(check, detail, f"Add it to {settings.home.dotenv}.")


def _bundled_version(check: str, settings: Settings) -> Diagnosis:
    # Imported here, because it takes over a second.
    from treadle_core.agents.claude.launch_options import PROGRAM

    return _version(check, PROGRAM, settings, "Install Treadle again, with its pinned libraries.")


def _program(name: str, program: Path, settings: Settings) -> Diagnosis:
    check = f"agent {name}"
    if not program.is_absolute():
        return _in_repositories(name, program, settings)
    if tested := TESTED_VERSIONS.get(program.name):
        return _version(check, program, settings, f"Install {program.name} {tested}.")
    return ok(check, str(program))


def _in_repositories(name: str, program: Path, settings: Settings) -> Diagnosis:
    check, config = f"agent {name}", settings.config
    places = [
        Path(project.repo, project.workdir, program)
        for project in config.projects.values()
        if (project.agent or config.defaults.agent).lower() == name.lower()
        and not is_git_url(project.repo)
    ]
    if missing := [str(place) for place in places if not os.access(place, os.X_OK)]:
        detail = f"There is no executable file at {', '.join(missing)}."
        fix = f"Unless set-up makes it, correct the program in agents.{name}."
        return warning(check, detail, fix)
    if not places:
        return skipped(check, f"{program} is looked for in each loop's checkout.")
    return ok(check, f"{program}, in the repository")


def _version(check: str, program: Path, settings: Settings, fix: str) -> Diagnosis:
    tested, printed = TESTED_VERSIONS[program.name], _ask_version(program, settings)
    version = re.search(r"(\d+\.\d+)[\w.-]*", printed)
    if version is None:
        return failed(check, f"{program} does not give its version.", fix, printed)
    if version[1] != tested:
        # Programs that are still at 0.x raise that number every few days.
        finding = warning if tested.startswith("0.") else failed
        return finding(check, f"{program} is {version[0]}. Treadle was tested with {tested}.", fix)
    return ok(check, f"{program.name} {version[0]}")


def _ask_version(program: Path, settings: Settings) -> str:
    with tempfile.TemporaryDirectory() as home:
        return subprocess.run(
            [program, "--version"],
            cwd=home,
            env={"PATH": settings.env.get("PATH", os.defpath), "HOME": home, **_OFFLINE},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LIMIT_S,
        ).stdout.decode(errors="replace")
