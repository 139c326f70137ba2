"""`treadle demo`: the real engine and the real Claude Code program, on a scripted model."""

import asyncio
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import tomlkit

from treadle_bot.commands.grammar import Command
from treadle_bot.demo import script
from treadle_bot.demo.scripted_model import ScriptedModel
from treadle_bot.demo.story import tell_the_story
from treadle_bot.demo.workspace import announce, local_slack
from treadle_bot.server import serving
from treadle_bot.views.card import summary
from treadle_core.app import open_engine
from treadle_core.errors import Refused
from treadle_core.loop.model import Loop
from treadle_core.sandbox.policy import require_sandbox
from treadle_core.sandbox_level import SandboxLevel
from .screen import Screen
from .startup import until_signalled

BANNER = (
    "Demo: the engine and the Claude Code program are real. The model is a fixed script, "
    "whatever the goal, and nothing is really spent."
)
_ON_SANDBOX = {
    "files": " This host forbids user namespaces, so the sandbox guards files only.",
    "off": " This kernel cannot sandbox it, so the script runs without a sandbox.",
}
_PAUSE_S = 1.5


def demo(command: Command, screen: Screen) -> int:
    endings: list[Loop] = []
    with tempfile.TemporaryDirectory(prefix="treadle-demo-") as folder:
        until_signalled(_play(Path(folder), command, screen, endings))
    return 1 if "once" in command.options and not any(loop.is_verified for loop in endings) else 0


async def _play(folder: Path, command: Command, screen: Screen, endings: list[Loop]) -> None:
    once, level = "once" in command.options, _best_sandbox()
    banner = BANNER + _ON_SANDBOX.get(level, "")
    screen.remark(banner)
    async with ScriptedModel(script.script, pause=0 if once else _PAUSE_S) as model:
        engine = open_engine(_set_up(folder, model.url, level))
        workspace = local_slack(port=command.number("port") or 0, banner=banner)
        try:
            async with workspace as (slack, installation), serving(engine, installation):
                announce(slack, open_browser=not once and "no_browser" not in command.options)
                endings.append(await tell_the_story(engine, slack, screen.remark, is_slow=not once))
                print(summary(endings[-1]), flush=True)
                if not once:
                    screen.remark("The page stays up for you to try. Ctrl-C ends the demo.")
                    await asyncio.Event().wait()
        finally:
            # Job processes outlive a server, and these must not outlive their folder.
            await engine.wind_down(engine.stop_all("the demo"))


def _best_sandbox() -> SandboxLevel:
    for level in ("full", "files"):
        with suppress(Refused):
            require_sandbox(level, None, {})
            return level
    return "off"


def _set_up(folder: Path, model_url: str, level: SandboxLevel) -> dict[str, str]:
    """Returns an environment that has nothing of the user's but where programs are."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    env = {
        "PATH": path,
        "HOME": str(folder / "home"),
        "TREADLE_HOME": str(folder / "treadle"),
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "dummy",
    }
    script.make_repository(folder / "shop", env)
    (folder / "treadle").mkdir()
    sandbox = level if level == "files" else level == "full"
    shop = {"repo": str(folder / "shop"), "check": script.UNITTEST}
    config = {"sandbox": sandbox, "projects": {"shop": shop}}
    (folder / "treadle/config.toml").write_text(tomlkit.dumps(config))
    return env
